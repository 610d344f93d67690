"""Runs all the trials of a plan under a private collector."""

import contextlib
import os
import queue
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from otel_eval.collector.embedded import running_collector
from otel_eval.dialects.own import BATCH
from otel_eval.model.errors import InputError
from otel_eval.report.progress import progress
from otel_eval.report.report import Report, replayed
from otel_eval.runner.attribution import TraceIds
from otel_eval.runner.console import echo_for, report_trouble
from otel_eval.runner.plan import RunPlan
from otel_eval.runner.processes import Interrupted
from otel_eval.runner.trial import Ending, Session, run_trial
from otel_eval.sources.batch import Batch
from otel_eval.sources.store_feed import read_new
from otel_eval.store.layout import is_store, open_store
from otel_eval.suite.format import Task

T = TypeVar("T")

_MOST_TROUBLES_SHOWN = 3
_FORK_VARIABLE = "GRPC_ENABLE_FORK_SUPPORT"


@dataclass(frozen=True)
class Recorded:
    where: dict[str, str]  # selects these runs from a store that holds others too
    runs: int

    def confirm(self, report: Report) -> None:
        """The agent can reach the store, and a run that has vanished from it may be one that failed."""
        if report.verdict == "passed" and report.summary.runs < self.runs:
            raise InputError(f"the store has lost runs: it holds {report.summary.runs} of the {self.runs} written")


def record_trials(plan: RunPlan, store: Path, *, show_output: bool = False) -> Recorded:
    """Raises InputError if a trial cannot be started. Those that have finished by then are in the store."""
    _require_apart(store, plan)
    trace_ids = TraceIds(trace_ids_in(store))
    with contextlib.ExitStack() as stack:
        with _grpc_ignoring_forks():
            collector = stack.enter_context(running_collector(store))
        session = Session(plan, store.resolve(), collector, trace_ids)
        try:
            endings = _run_all(session, show_output)
        except OSError as error:
            raise InputError(f"cannot prepare a trial: {error}") from None
    return Recorded({BATCH: session.batch_id}, sum(ending.runs for ending in endings))


def ignores_its_input(plan: RunPlan, report: Report) -> bool:
    """As an agent does whose prompt is still written into its script."""
    asked = {task.id: task.opening for task in plan.tasks if task.opening}
    heard, tasks = set(), set()
    for run, context in replayed(report, None) if len(set(asked.values())) > 1 else ():
        if run.input and context.task and context.task.id in asked:
            heard.add(run.input)
            tasks.add(asked[context.task.id])
        if len(heard) > 1:
            return False
    return len(tasks) > 1


def _require_apart(store: Path, plan: RunPlan) -> None:
    """Whatever is in the store is forbidden to the agent, and is not hashed."""
    used = filter(None, (Path.cwd(), plan.suite.folder, plan.workspace, Path(tempfile.gettempdir())))
    if plan.suite.files and any(folder.resolve().is_relative_to(store.resolve()) for folder in used):
        raise InputError(f"--store {store}: that holds the agent's or the suite's files; name a folder of its own")


@contextlib.contextmanager
def _grpc_ignoring_forks() -> Iterator[None]:
    """Where starting a process takes a real fork, as on macOS, gRPC would complain of each. It reads this once."""
    if _FORK_VARIABLE in os.environ:
        yield
        return
    os.environ[_FORK_VARIABLE] = "0"
    try:
        yield
    finally:
        del os.environ[_FORK_VARIABLE]  # it is not meant for the agent


def _run_all(session: Session, show_output: bool) -> list[Ending]:
    plan, launches = session.plan, session.plan.launches
    if plan.is_interactive:  # the terminal is the agent's
        return [run_trial(session, *launches[0], echo_for(None))]

    def launch(task: Task | None, number: int) -> tuple[str, Ending]:
        label = f"{task.id} #{number}" if task else f"#{number}"
        if session.stopping.is_set():
            raise Interrupted
        return label, run_trial(session, task, number, echo_for(label) if show_output else None)

    endings: list[Ending] = []
    troubles = 0
    with progress("Running the agent", len(launches)) as advance, ThreadPoolExecutor(plan.concurrency) as pool:
        try:
            for future in _as_completed([pool.submit(launch, *each) for each in launches]):
                label, ending = future.result()
                endings.append(ending)
                advance()
                troubles += ending.trouble is not None
                if ending.trouble and not show_output and troubles <= _MOST_TROUBLES_SHOWN:
                    report_trouble(label, ending.trouble, ending.last_words)
        finally:
            session.stopping.set()
    return endings


def _as_completed(futures: list[Future[T]]) -> Iterator[Future[T]]:
    """The standard one waits without a time limit, and on Windows Ctrl-C cannot end such a wait."""
    done: queue.SimpleQueue[Future[T]] = queue.SimpleQueue()
    for future in futures:
        future.add_done_callback(done.put)
    for _ in futures:
        while True:
            with contextlib.suppress(queue.Empty):
                yield done.get(timeout=0.2)
                break


def trace_ids_in(store: Path) -> Iterator[bytes]:
    batches = (each for each, _ in read_new(open_store(store)) if isinstance(each, Batch)) if is_store(store) else ()
    return (bytes.fromhex(span.trace_id) for batch in batches for span in batch.spans)
