"""Loads a suite, and refuses one that does not say what its author meant."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from otel_eval.model.step import Step
from otel_eval.model.values import Json
from otel_eval.reconstruct.options import Options
from otel_eval.sources.text import read_text
from otel_eval.suite.code import UserFunction, load_function
from otel_eval.suite.decode import decode
from otel_eval.suite.digests import suite_digest
from otel_eval.suite.format import Expect, Setting, SuiteFile, Traces
from otel_eval.suite.gates import check_gates
from otel_eval.suite.metrics import check_metrics, score_names
from otel_eval.suite.nodes import Node, from_value, nearest, parse
from otel_eval.suite.reference import why_too_large
from otel_eval.suite.selectors import Selector, selects_span
from otel_eval.suite.tools import Tools

SuiteSource = str | os.PathLike[str] | Mapping[str, Json]

_ABOUT_THE_TASK: tuple[str, ...] = ("task", "tag", "expected")
_ABOUT_WHOLE_RUNS = ("run", "input", "answer", *_ABOUT_THE_TASK)


@dataclass(frozen=True)
class Suite:
    file: SuiteFile
    name: str | None
    digest: str | None  # of what it means, not of its layout; None when there is no suite
    tools: Tools
    user_checks: tuple[UserFunction, ...] = ()
    folder: Path = Path()  # where its relative paths start
    files: tuple[Path, ...] = ()  # all that it was read from: itself, its task file and its Python files

    def reading_options(self, join_conversations: bool = True) -> Options:
        traces = self.file.traces or Traces()
        names = msgspec.structs.asdict(traces.attributes) if traces.attributes else {}
        return Options(
            attribute_names=tuple((fact, key) for fact, key in names.items() if key),
            idle_seconds=traces.idle.seconds if traces.idle else Options().idle_seconds,
            join_conversations=join_conversations,
            match_on=traces.match_on,
            ignores=partial(_ignores, traces.ignore) if traces.ignore else None,
            failure_test=self.tools.failure_test if any(tool.fails_when for tool in self.file.tools.values()) else None,
            dispatchers={tool: (keys.name, keys.arguments) for tool, keys in traces.dispatchers.items()},
            prices=self.file.prices,
        )


def _ignores(selectors: tuple[Selector, ...], step: Step, agent: str | None) -> bool:
    return any(selects_span(selector, step, agent) for selector in selectors)


def load_suite(source: SuiteSource | None, settings_allowed: Mapping[str, Collection[Setting]]) -> Suite:
    """`settings_allowed` has the built-in checks, each with the severities that a suite may give it."""
    if source is None:
        return Suite(SuiteFile(), None, None, Tools({}))
    if isinstance(source, Mapping):
        root, default_name = from_value(dict(source), "suite"), None
    else:
        root, default_name = parse(read_text(Path(source)), os.fspath(source)), Path(source).stem
    if not isinstance(root.value, dict):
        raise root.error(f"a suite is a mapping with keys such as `tasks` and `scope`, not {root.describe()}")
    if (version := root.value.get("version")) and isinstance(version.value, int) and version.value > 1:
        raise version.error(f"this suite has format version {version.value}; upgrade otel-eval to read it")
    folder, files = Path(root.file).parent, [] if isinstance(source, Mapping) else [Path(source)]
    if (tasks := root.value.get("tasks")) and isinstance(tasks.content, str):
        from otel_eval.suite.task_files import read_tasks  # most suites do without the readers of tables

        files.append(folder / tasks.content)
        root.value["tasks"] = read_tasks(files[-1])
    file = decode(SuiteFile, root, "the suite")
    user_checks = tuple(load_function(name, root.at("checks", name)) for name in file.checks if ":" in name)
    expects = list(_expects(file, root))
    _check_tasks(file, root, expects)
    check_metrics(file.metrics, file.judge, root)
    _check_names(file, root, settings_allowed, [expect.verify.name for expect, _ in expects if expect.verify])
    commands = filter(None, (file.run.setup, file.run.read_state) if file.run else ())
    named = (*user_checks, *(expect.verify for expect, _ in expects), *(command.function for command in commands))
    functions = list(filter(None, named))
    read = dict.fromkeys(path.resolve() for path in (*files, *{function.path: None for function in functions}))
    digest = suite_digest(file, user_checks)
    return Suite(file, file.name or default_name, digest, Tools(file.tools), user_checks, folder.resolve(), tuple(read))


def _expects(file: SuiteFile, root: Node) -> Iterator[tuple[Expect, Node]]:
    for index, task in enumerate(file.tasks):
        if task.expect:
            yield task.expect, root.at("tasks", index, "expect")
        for number, turn in enumerate(task.turns):
            if turn.expect:
                yield turn.expect, root.at("tasks", index, "turns", number, "expect")


def _check_tasks(file: SuiteFile, root: Node, expects: list[tuple[Expect, Node]]) -> None:
    first_at: dict[str, int] = {}
    for index, task in enumerate(file.tasks):
        if (first := first_at.setdefault(task.id, index)) != index:
            line = root.at("tasks", first).line
            raise root.at("tasks", index).error(
                f"duplicate task id `{task.id}`{f' (first on line {line})' if line else ''}"
            )
        if task.when and (key := next((k for k in _ABOUT_THE_TASK if k in task.when.conditions), None)):
            raise root.at("tasks", index, "when", key).error(f"`when` chooses the task, so it cannot depend on `{key}`")
    for expect, node in expects:
        if expect.calls and (excess := why_too_large(expect.calls)):
            raise node.at("calls").error(excess)
    for index, selector in enumerate(file.traces.ignore if file.traces else ()):
        key = next((key for key in _ABOUT_WHOLE_RUNS if key in selector.conditions), None)
        if key or not selector.conditions:
            cause = "`ignore` selects spans, by `agent`, `model`, `tool`, `service` or an attribute"
            raise root.at("traces", "ignore", index).error(cause)


def _check_names(
    file: SuiteFile, root: Node, settings_allowed: Mapping[str, Collection[Setting]], verifiers: list[str]
) -> None:
    for name, setting in file.checks.items():
        if ":" in name:
            continue
        if name not in settings_allowed:
            raise root.at("checks", name).error(f"unknown check `{name}`; {nearest(name, settings_allowed)}")
        if setting not in (allowed := settings_allowed[name]):
            choices = " or ".join(f"`{each}`" for each in allowed)
            cause = f"can only be {choices}" if allowed else "cannot be changed: unknown must never read as passed"
            raise root.at("checks", name).error(f"`{name}` {cause}")
    known = dict.fromkeys([*settings_allowed, *file.checks, *verifiers])
    check_gates(file, root, known, score_names(file.metrics))
    for index, waiver in enumerate(file.waive):
        if waiver.check not in known:
            raise root.at("waive", index, "check").error(
                f"unknown check `{waiver.check}`; {nearest(waiver.check, known)}"
            )
