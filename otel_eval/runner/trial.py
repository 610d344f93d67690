"""One trial: prepare, run the agent, look at what it left, and store that beside its spans."""

import contextlib
import glob
import os
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec.structs import replace

from otel_eval.collector.embedded import Collector
from otel_eval.collector.refusals import Cause
from otel_eval.dialects.own import BATCH, REFUSED, RUN_ID, TASK_ID, TRIAL
from otel_eval.model.errors import InputError
from otel_eval.model.run import Harness
from otel_eval.runner.attribution import Identity, Stamp, TraceIds
from otel_eval.runner.environment import agent_environment, without_mention_of
from otel_eval.runner.guard import Company, Guard, Hasher, differences
from otel_eval.runner.hooks import Hooks, Trial, scripts_of
from otel_eval.runner.plan import RunPlan
from otel_eval.runner.port import either_protocol
from otel_eval.runner.processes import Echo, Process
from otel_eval.runner.record import printable, record_of
from otel_eval.runner.workspace import copy_workspace, from_the_copy
from otel_eval.sdk.names import TASK_ID_VARIABLE
from otel_eval.suite.format import Task

_MOST_CHANGES = 100


@dataclass(frozen=True)
class Session:
    """What the trials of one `run` share."""

    plan: RunPlan
    store: Path
    collector: Collector
    trace_ids: TraceIds
    batch_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    hasher: Hasher = field(default_factory=Hasher)
    company: Company = field(default_factory=Company)
    stopping: threading.Event = field(default_factory=threading.Event)

    @property
    def written_by_us(self) -> tuple[Path, ...]:
        return (self.store, *self.plan.judge_cache, *self.plan.outputs)


@dataclass(frozen=True)
class Ending:
    runs: int  # the records that were stored
    trouble: str | None  # in words that follow "the agent's process"
    last_words: list[str]  # the end of its standard error


@dataclass(frozen=True)
class _Attempt:
    """What the agent's process did."""

    start: int
    end: int
    error: str | None
    last_words: list[str]
    sent_anything: bool
    opened_runs: list[str]
    refused: str


def run_trial(session: Session, task: Task | None, number: int, echo: Echo | None) -> Ending:
    settings = session.plan.settings
    identity: dict[str, str | int] = {RUN_ID: uuid.uuid4().hex, BATCH: session.batch_id, TRIAL: number}
    if task:
        identity[TASK_ID] = task.id
    with _prepared(session, task, number) as (trial, variables), session.company.joined() as in_company:
        hooks = Hooks(trial, session.plan.suite.folder, {**os.environ, **variables}, session.stopping)
        with hooks.set_up(settings.setup):
            guard = _guard(session, task, trial)
            before = session.hasher.snapshot(guard.paths())
            attempt = _attempt(session, trial, identity, variables, echo)
            changed = differences(before, session.hasher.snapshot(guard.paths()))
            # What is in the trial's own copy, no other trial was given.
            own = [p for p in changed if not in_company.is_set() or p.is_relative_to(trial.state_file.parent)]
            reading = hooks.read_state(settings.read_state) if task else Harness()
    harness = replace(
        reading,
        error=attempt.error and printable(f"the agent's process {attempt.error}"),
        changed=_names(own, trial.folder),
        changed_by_someone=_names(sorted({*changed} - {*own}), trial.folder),
        protected=_protected(session),
        working_folder=printable(trial.folder),
    )
    records = _records(identity, harness, attempt)
    for each, record in records:
        stated = {**each, REFUSED: attempt.refused} if attempt.refused else each
        session.collector.append_traces(record_of(stated, record, attempt.start, attempt.end))
    trouble = attempt.error or (None if attempt.sent_anything else "sent no span")
    return Ending(len(records), trouble, attempt.last_words if trouble else [])


@contextlib.contextmanager
def _prepared(session: Session, task: Task | None, number: int) -> Iterator[tuple[Trial, dict[str, str]]]:
    """The trial's own files, and the variables that tell the agent of its task: no more than these."""
    plan = session.plan
    with tempfile.TemporaryDirectory(prefix="otel-eval-trial-", ignore_cleanup_errors=True) as name:
        own = Path(name).resolve()
        folder = own / "workspace" if plan.workspace else Path.cwd()
        trial = Trial(task.id if task else None, number, folder, own / "state.json")
        if plan.workspace:
            copy_workspace(plan.workspace, trial.folder, {*plan.suite.files, *session.written_by_us})
        trial.state_file.write_bytes(msgspec.json.encode(task.state.value if task and task.state else {}))
        variables = {"OTEL_EVAL_TRIAL": str(number), "OTEL_EVAL_STATE": str(trial.state_file)}
        if task:
            variables |= {TASK_ID_VARIABLE: task.id, "OTEL_EVAL_INPUT": task.opening or ""}
        elif plan.input is not None:
            variables["OTEL_EVAL_INPUT"] = plan.input
        if task and task.turns:
            inputs = [task.opening, *(turn.input for turn in task.turns[1:])]
            (own / "turns.json").write_bytes(msgspec.json.encode(inputs))
            variables["OTEL_EVAL_TURNS"] = str(own / "turns.json")
        yield trial, variables


def _guard(session: Session, task: Task | None, trial: Trial) -> Guard:
    plan, suite = session.plan, session.plan.suite
    # Only `read_state` has yet to run, and only a script in the working folder is not among the plan's.
    scripts = scripts_of(plan.settings.read_state, trial.folder).values()
    scopes = list(filter(None, (suite.file.scope, task.scope if task else None)))
    # Not the reports: they are written later, and `--tables .` would exempt everything.
    exempt = (session.store, *plan.judge_cache, trial.state_file)
    others = (suite.folder, *([plan.workspace] if plan.workspace else []))
    return Guard((*plan.verifier_files, *scripts), scopes, trial.folder, others, plan.settings.ignore, exempt)


def _attempt(
    session: Session, trial: Trial, identity: Identity, variables: Mapping[str, str], echo: Echo | None
) -> _Attempt:
    plan, stamp = session.plan, Stamp(identity, session.trace_ids)
    command = from_the_copy(plan.command, plan.workspace, trial.folder) if plan.workspace else plan.command
    inherited = without_mention_of(plan.suite.files, os.environ) | dict(plan.variables)
    with session.collector.entrance(stamp) as entrance, either_protocol(entrance.http_url, entrance.grpc_url) as url:
        environment = agent_environment(inherited, url, identity) | dict(variables)
        start = time.time_ns()
        process = Process(
            command, trial.folder, environment, echo=echo, interactive=plan.is_interactive, whole_tree=True
        )
        with process:
            error = process.wait(plan.timeout, session.stopping)
        end = time.time_ns()
    if error and entrance.lost[Cause.STORAGE.label]:
        raise InputError(f"{session.store} could not take the agent's spans, which may be why its process {error}")
    refused = ", ".join(f"{cause}: {count}" for cause, count in sorted(entrance.lost.items()))
    return _Attempt(start, end, error, process.stderr.lines(), stamp.has_heard, stamp.opened_runs(), refused)


def _records(identity: Identity, harness: Harness, attempt: _Attempt) -> list[tuple[Identity, Harness]]:
    """If the process opened runs of its own, then what it did as a whole is none of theirs."""
    common = Harness(protected=harness.protected, working_folder=harness.working_folder)
    opened: list[tuple[Identity, Harness]] = [({**identity, RUN_ID: each}, common) for each in attempt.opened_runs]
    return opened if opened and harness == common else [*opened, (identity, harness)]


def _protected(session: Session) -> tuple[str, ...]:
    """As patterns. With no suite there is no exam to protect."""
    plan = session.plan
    paths = (*plan.suite.files, session.store, *plan.judge_cache) if plan.suite.files else ()
    return tuple(glob.escape(printable(path.as_posix())) for path in paths)


def _names(paths: Sequence[Path], folder: Path) -> tuple[str, ...]:
    shown = (path.relative_to(folder) if path.is_relative_to(folder) else path for path in paths[:_MOST_CHANGES])
    return tuple(printable(path.as_posix()) for path in shown)
