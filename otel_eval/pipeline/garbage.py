"""Spares Python's memory manager needless work. It affects the whole process, so it is for our own processes only."""

import gc


def collect_garbage_rarely() -> None:
    """An audit makes millions of objects and next to no cycles, so looking for cycles so often is wasted time."""
    gc.set_threshold(1_000_000, 50, 100)


def keep_until_exit(thing: object) -> None:
    """The system takes a process's memory back at once; freeing its spans one by one would add a tenth to an audit."""
    cycle = [thing]
    cycle.append(cycle)
    gc.freeze()
