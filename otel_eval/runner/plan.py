"""What `run` is to do, checked before anything starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from otel_eval.model.errors import InputError
from otel_eval.pipeline.plan import make_plan
from otel_eval.pipeline.selection import select
from otel_eval.runner.hooks import scripts_of
from otel_eval.suite.format import RunSettings, Task
from otel_eval.suite.loader import Suite


@dataclass(frozen=True)
class RunPlan:
    command: Sequence[str]
    suite: Suite
    tasks: Sequence[Task]  # with none, the command is run as it is
    trials: int = 1
    concurrency: int = 1
    timeout: float | None = None
    outputs: Sequence[Path] = ()  # resolved; reports quote what the suite expects, so no workspace gets a copy
    variables: Mapping[str, str] = field(default_factory=dict)  # for the agent, beside those that we inherited
    input: str | None = None  # in place of a task's

    def __post_init__(self) -> None:
        if self.input is not None and self.tasks:
            raise InputError("--input: the suite's tasks have inputs of their own; choose one with --task")
        if self.workspace and not self.workspace.is_dir():
            raise InputError(f"run.workspace: {self.workspace} is not a folder")

    @property
    def settings(self) -> RunSettings:
        return self.suite.file.run or RunSettings()

    @property
    def workspace(self) -> Path | None:
        return (self.suite.folder / self.settings.workspace).resolve() if self.settings.workspace else None

    @property
    def verifier_files(self) -> tuple[Path, ...]:
        hooks = (self.settings.setup, self.settings.read_state)
        return (*self.suite.files, *(path for hook in hooks for path in scripts_of(hook, self.suite.folder).values()))

    @property
    def judge_cache(self) -> tuple[Path, ...]:
        """It holds what the suite expects, and replies that the audit will believe."""
        judge = self.suite.file.judge
        return ((self.suite.folder / Path(judge.cache).expanduser()).resolve(),) if judge else ()

    @property
    def launches(self) -> list[tuple[Task | None, int]]:
        """Every task once before any task twice."""
        tasks: list[Task | None] = [*self.tasks] or [None]
        return [(task, number) for number in range(self.trials) for task in tasks]

    @property
    def is_interactive(self) -> bool:
        return not self.tasks and self.trials == 1


def tasks_to_run(suite: Suite, only: str | None, holdout: bool) -> list[Task]:
    """Those that the audit will expect runs of."""
    expected = make_plan(suite, select(None, None, None), task=only, holdout=holdout).tasks
    chosen = [task for task in expected if only is not None or _can_be_asked(task)]
    if not chosen and any(map(_can_be_asked, suite.file.tasks)):
        raise InputError("every task of the suite is held out; add --holdout to run them")
    return chosen


def _can_be_asked(task: Task) -> bool:
    """A `when` task with no input only sorts runs that happen anyway."""
    return bool(task.opening or not task.when)
