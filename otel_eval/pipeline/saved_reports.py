"""Reads back what `audit --format json` wrote, and holds it to today's suite as far as that can be done."""

import codecs
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from otel_eval.analysis.confusion import ConfusionBook
from otel_eval.analysis.gate_readings import GateSelection
from otel_eval.analysis.gates import GateBook
from otel_eval.model.errors import InputError
from otel_eval.model.report import AuditDocument, RunResult
from otel_eval.model.values import Json
from otel_eval.pipeline.plan import Plan
from otel_eval.report.report import Report, contents, replayed
from otel_eval.sources.text import decode_text, is_wide, read_bytes
from otel_eval.suite.digests import rules_digest, task_digest
from otel_eval.suite.format import SuiteFile
from otel_eval.suite.loader import Suite
from otel_eval.suite.selectors import HIDDEN

_FIRST_KEY = re.compile(r'\s*\{\s*"(\w+)"')
# A report's first key as we write it, and as it is once a tool has sorted the keys.
_OPENING_KEYS = ("schema_version", "baseline", min(AuditDocument.__struct_fields__))
_AGAIN = "make it again with `otel-eval audit --format json`"


def read_report(path: Path) -> Report | None:
    """None if the path is anything else."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            start = file.read(256)
    except OSError:
        return None  # reading it as a source gives the cause
    opening = _FIRST_KEY.match(start.decode("utf-16" if is_wide(start) else "utf-8-sig", "ignore"))
    if opening is None or opening[1] not in _OPENING_KEYS:
        return None
    raw = read_bytes(path)
    raw = decode_text(raw, str(path)).encode() if is_wide(raw) else raw.removeprefix(codecs.BOM_UTF8)
    try:
        parts = msgspec.json.decode(raw, type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, UnicodeError) as error:
        if not re.search(rb'"verdict"\s*:', raw):
            return None
        raise InputError(f"{path}: this report is cut short or damaged ({error}); {_AGAIN}") from None
    return _report(parts, path) if "verdict" in parts else None


def _report(parts: dict[str, msgspec.Raw], path: Path) -> Report:
    if "decision" in parts:
        raise InputError(f"{path}: this is a comparison, not the report of an audit")
    if (version := bytes(parts.get("schema_version", b""))).isdigit() and version not in (b"0", b"1"):
        raise InputError(f"{path}: this report has schema_version {version.decode()}; upgrade otel-eval to read it")
    try:
        runs = msgspec.json.decode(parts.get("runs", b"[]"), type=list[msgspec.Raw])
        head = msgspec.json.decode(msgspec.json.encode(parts | {"runs": []}), type=AuditDocument)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"{path}: not a report that can be compared ({error}); {_AGAIN}") from None
    if len(runs) != head.summary.runs:
        raise InputError(f"{path}: this report counts {head.summary.runs:,} runs but lists {len(runs):,}; {_AGAIN}")

    def results() -> Iterator[RunResult]:
        try:
            yield from map(msgspec.json.Decoder(RunResult).decode, runs)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InputError(f"{path}: a run in this report cannot be read ({error}); {_AGAIN}") from None

    return Report(head, results)


def is_stale(head: AuditDocument, suite: Suite) -> bool:
    """Whether this suite would have judged any of the report's runs by other rules or expectations."""
    if head.suite is not None and head.suite.digest == suite.digest:
        return False
    tasks = {task.id: task for task in suite.file.tasks}
    rewritten = any(each.name in tasks and each.digest != task_digest(tasks[each.name]) for each in head.tasks)
    return rewritten or head.suite is None or head.suite.rules_digest != rules_digest(suite)


def brought_up_to(plan: Plan, report: Report, name: str) -> Report:
    """Without the runs of held-out tasks, and with the gates and the missing tasks of the plan's suite."""
    head, suite = contents(report)[0], plan.suite
    tasks = {task.id: task for task in suite.file.tasks}
    groups = [
        replace(each, tags=task.tags, holdout=task.holdout) if (task := tasks.get(each.name or "")) else each
        for each in head.tasks
    ]
    held_out = {each.name for each in groups if each.holdout and not plan.holdout}
    seen = {each.name for each in groups}
    missing = [task.id for task in plan.tasks if task.id not in seen and task.when is None]
    summary = replace(head.summary, missing_tasks=missing) if suite.digest else head.summary
    if not held_out and suite.digest in (None, head.suite and head.suite.digest):
        return Report(replace(head, summary=summary), lambda: contents(report)[1], partial(replayed, report))
    if suite.digest is None and head.gates:
        raise InputError(f"{name}: its gates counted held-out tasks; add --holdout, or --suite to count them again")

    def results() -> Iterator[RunResult]:
        return (result for result in contents(report)[1] if result.task not in held_out)

    labels = tuple(row.label for row in head.confusion.matrix) if head.confusion else ()
    selection, gates, confusion = (
        GateSelection(suite.file),
        GateBook(suite.file),
        ConfusionBook(SuiteFile(labels=labels)),
    )
    tags, kept = {each.name: each.tags for each in groups}, 0
    for result in results():
        kept += 1
        # An inconclusive run with no task may be one whose task could not be told.
        otherwise = None if result.task is None and result.verdict == "inconclusive" else False
        facts = partial(_facts, result, None if otherwise is None else tags.get(result.task, ()))
        gates.add(result, selection.fits(facts, bool(result.task) or otherwise, result.trial is not None or otherwise))
        confusion.add(result)
    head = replace(
        head,
        summary=replace(summary, held_out=summary.held_out + summary.runs - kept),
        gates=gates.results(),
        confusion=confusion.confusion(),
        review=[item for item in head.review if item.task not in held_out],
        tasks=[each for each in groups if each.name not in held_out],
    )
    return Report(head, results, partial(replayed, report))


def _facts(result: RunResult, tags: Sequence[str] | None, key: str) -> Sequence[Json]:
    """What a saved report tells a selector. It holds no attributes, and only the start of a long answer."""
    match key:
        case "task" if tags is not None:
            return (result.task,) if result.task else ()
        case "tag" if tags is not None:
            return tags
        case "expected" if tags is not None:
            return (result.label.expected,) if result.label else ()
        case "answer" if result.label and result.label.status == "unanswered":
            return ()
        case "answer" if result.answer is not None and not result.answer.endswith("…"):
            return (HIDDEN,) if result.label and result.label.status == "unknown" else (result.answer,)
    return (HIDDEN,)
