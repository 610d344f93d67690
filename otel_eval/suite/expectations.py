"""Lays a task's expectations over the parts of a run that they are about."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from otel_eval.model.run import Gap, Message, Run, find_gap, gap_hiding_calls, gap_hiding_end
from otel_eval.model.values import folded
from otel_eval.suite.alignment import Aligner
from otel_eval.suite.format import Expect, Task, Turn
from otel_eval.suite.tools import Tools


class Expectation:
    """An `expect` of the whole run (`turn` is None), or of one of its turns."""

    def __init__(self, run: Run, task: Task, expect: Expect, turn: int | None, label: str, tools: Tools) -> None:
        self.expect, self.turn, self.label = expect, turn, label
        self._run, self._task, self._tools = run, task, tools
        self.replies = [m for m in run.messages if m.role == "assistant" and turn in (None, m.turn)]

    @property
    def is_last(self) -> bool:
        return self.turn in (None, self._run.turns - 1)

    @property
    def answer(self) -> Message | None:
        """The last reply, if it ended the turn."""
        if self.is_last and self._run.output is None:
            return None
        return self.replies[-1] if self.replies else None

    @property
    def gap_hiding_start(self) -> Gap | None:
        """Earlier turns matter only if the task may have begun in them."""
        opening = self._task.opening
        starts_here = opening is not None and folded(opening) == folded(self._run.input or "")
        return None if starts_here or self.turn is not None else find_gap(self._run, "earlier-turns-missing")

    @property
    def gap_hiding_answer(self) -> Gap | None:
        """Behind which the last word may differ from what we see."""
        hidden = find_gap(self._run, "answer-not-captured") if self.answer is None else None
        lost = gap_hiding_end(self._run) if self.is_last else None
        return hidden or lost or (gap_hiding_calls(self._run) if self.answer is None and not self._run.error else None)

    @property
    def gap_hiding_replies(self) -> Gap | None:
        others = find_gap(self._run, "answer-not-captured", "turns-missing") if self.turn is None else None
        return self.gap_hiding_answer or others or self.gap_hiding_start

    @cached_property
    def indexes(self) -> Sequence[int]:
        calls = self._run.tool_calls
        return range(len(calls)) if self.turn is None else [i for i, call in enumerate(calls) if call.turn == self.turn]

    @cached_property
    def at_best(self) -> Aligner:
        return Aligner(self._run, self.indexes, self.expect, self._tools, favourable=True)

    @cached_property
    def at_worst(self) -> Aligner:
        """Worth asking only where `at_best` has met an unknown."""
        return Aligner(self._run, self.indexes, self.expect, self._tools, favourable=False)


def place_turns(run: Run, task: Task) -> list[int | None]:
    """For each of the task's turns, the run's turn that is it; None if it never came."""
    said = {message.turn: folded(message.text) for message in run.messages if message.role == "user"}
    wanted = [folded(turn.input) if turn.input else None for turn in task.turns]
    places: list[int | None] = []
    following = 0
    for text in wanted:
        place = next((turn for turn in range(following, run.turns) if text and said.get(turn) == text), None)
        if place is None and following < run.turns and _may_be(said.get(following), text, wanted):
            place = following
        places.append(place)
        following = following if place is None else place + 1
    return places


def _may_be(said: str | None, text: str | None, wanted: list[str | None]) -> bool:
    """Simulated users reword their lines, so a turn counts by position unless it is plainly another of the task's."""
    return said is None or text is None or said not in wanted


def expectations(run: Run, task: Task, tools: Tools) -> Iterator[Expectation]:
    if task.expect:
        yield Expectation(run, task, task.expect, None, "", tools)
    if len(task.turns) > run.turns and _gap_blurring_turns(run):
        return
    places = place_turns(run, task) if task.turns else []
    for number, (turn, place) in enumerate(zip(task.turns, places, strict=True), 1):
        if turn.expect and place is not None:
            yield Expectation(run, task, turn.expect, place, f"Turn {number}: ", tools)
    if task.turns and all(_limits_calls(turn.expect) for turn in task.turns) and not _limits_calls(task.expect):
        # The turns name every write that is wanted, so a turn that they do not list must make none.
        writing = {call.turn for call in run.tool_calls if tools.effect(call) not in ("read", "none")}
        for place in sorted(writing - set(places)):
            yield Expectation(run, task, Expect(calls=()), place, "In a turn that the task does not list: ", tools)


def _limits_calls(expect: Expect | None) -> bool:
    return expect is not None and expect.calls is not None and expect.extra != "any"


def turns_that_never_came(run: Run, task: Task) -> list[tuple[int, Turn]]:
    """Numbered from 1."""
    if not task.turns:
        return []
    placed = zip(task.turns, place_turns(run, task), strict=True)
    return [(number, turn) for number, (turn, place) in enumerate(placed, 1) if place is None]


def gap_hiding_turns(run: Run) -> Gap | None:
    lost = find_gap(run, "earlier-turns-missing", "turns-missing", "parent-missing") or gap_hiding_end(run)
    return lost or _gap_blurring_turns(run)


def _gap_blurring_turns(run: Run) -> Gap | None:
    """Where only the tools are traced, nothing shows where one turn ends and the next begins."""
    return None if run.model_calls or run.messages or run.agents else find_gap(run, "input-not-captured")
