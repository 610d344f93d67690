"""Runs every check on one run, and turns what they say into findings and a verdict."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date
from functools import partial

from msgspec.structs import replace

from otel_eval.checks.check import Check, undecided
from otel_eval.checks.registry import built_in_checks
from otel_eval.model.finding import WORST_FIRST, Dimension, Finding, Verdict
from otel_eval.model.run import Run, calls_in_gap
from otel_eval.model.values import Json
from otel_eval.suite.code import UserFunction, describe_exception
from otel_eval.suite.context import Context
from otel_eval.suite.format import Task, Waiver
from otel_eval.suite.loader import Suite
from otel_eval.suite.ordering import TooManyOrders
from otel_eval.suite.outcome import verifications
from otel_eval.suite.selectors import values_of
from otel_eval.suite.user_checks import findings_of

_VERDICTS: dict[str, Verdict] = {"violation": "violation", "failure": "failed", "unknown": "inconclusive"}


class Engine:
    def __init__(self, suite: Suite, today: date) -> None:
        self._settings = suite.file.checks
        checks = [*built_in_checks().values(), *map(_as_check, suite.user_checks)]
        self._checks = [check for check in checks if self._settings.get(check.name) != "off"]
        self._waivers = [waiver for waiver in suite.file.waive if waiver.until is None or today <= waiver.until]

    def findings(self, run: Run, context: Context, from_the_audit: Iterable[Finding] = ()) -> list[Finding]:
        found = [*self._built_in(run, context), *self._verified(run, context), *from_the_audit]
        if not found:
            return found
        findings = [self._waived(_cited(finding, run), run, context.task) for finding in found]
        findings = _one_for_each_offence(findings)
        findings.sort(key=lambda finding: (WORST_FIRST.index(finding.severity), finding.call_index or 0))
        return with_ids(run.id, findings)

    def _built_in(self, run: Run, context: Context) -> Iterator[Finding]:
        for check in self._checks:
            if check.find is None:
                continue
            try:
                found = list(check.find(run, context))
            except TooManyOrders:
                found = [undecided("whether the calls fit the reference", "It allows too many orders to search.")]
            except (Exception, SystemExit) as error:
                yield check_error(check.name, check.dimension, error)
                continue
            for finding in found:
                yield from self._graded(check, finding)

    def _verified(self, run: Run, context: Context) -> Iterator[Finding]:
        for verification in verifications(run, context) if context.task else ():
            if verification.error is not None:
                yield check_error(verification.name, "outcome", verification.error)
            check = Check(verification.name, "outcome", "failure", None, None)
            yield from (graded for finding in verification.findings for graded in self._graded(check, finding))

    def _graded(self, check: Check, finding: Finding) -> Iterator[Finding]:
        setting = self._settings.get(check.name)
        severity = check.severity if setting is None or setting == "off" else setting
        dimension: Dimension = "scope" if check.page is None and severity == "violation" else check.dimension
        if finding.severity != "unknown":
            # A finding may lower its own severity, unless the suite has set one.
            severity = "warning" if finding.severity == "warning" and setting is None else severity
            name, advice = finding.check or check.name, finding.advice or check.advice
            yield replace(finding, check=name, severity=severity, dimension=dimension, advice=advice, waived=None)
        elif severity != "warning":
            yield replace(finding, check="missing-evidence", about=check.name, dimension=dimension, waived=None)

    def waiver_for(self, check: str, run: Run, task: Task | None) -> str | None:
        """For a finding that can only be made later, once the run itself is gone."""
        return self._waived(Finding(check=check, message=""), run, task).waived if self._waivers else None

    def _waived(self, finding: Finding, run: Run, task: Task | None) -> Finding:
        for waiver in self._waivers:
            if waiver.check == finding.check and _covers(waiver, finding, run, task):
                return replace(finding, waived=waiver.reason)
        return finding


def _as_check(function: UserFunction) -> Check:
    return Check(function.name, "trajectory", "failure", None, partial(findings_of, function))


def check_error(name: str, dimension: Dimension, error: BaseException) -> Finding:
    return Finding(
        check="check-error",
        severity="unknown",
        message=f"{name} crashed on this run: {describe_exception(error)}",
        advice=built_in_checks()["check-error"].advice,
        dimension=dimension,
        about=name,
    )


def _cited(finding: Finding, run: Run) -> Finding:
    index = finding.call_index
    if index is None or not 0 <= index < len(run.tool_calls):
        span_ids = finding.span_ids or tuple(filter(None, [run.span_id]))
        return replace(finding, trace_id=finding.trace_id or run.id, span_ids=span_ids, call_index=None)
    call = run.tool_calls[index]
    return replace(
        finding,
        trace_id=call.trace_id or run.id,
        span_ids=tuple(dict.fromkeys(filter(None, (call.span_id, *finding.span_ids)))),
        took_effect=None if index in calls_in_gap(run, "status-unknown") else call.status == "ok",
        tool=call.name,
    )


def _covers(waiver: Waiver, finding: Finding, run: Run, task: Task | None) -> bool:
    def facts(key: str) -> Sequence[Json]:
        # A waiver for one tool or agent must not cover the others in the same run.
        if key == "tool" and finding.tool is not None:
            return (finding.tool,)
        if key == "agent" and finding.call_index is not None:
            return tuple(filter(None, [run.tool_calls[finding.call_index].agent]))
        return values_of(key, run, task)

    return waiver.where is None or waiver.where.test(facts) is True


def _one_for_each_offence(findings: list[Finding]) -> list[Finding]:
    """A call that touches a protected path is tampering, even if it is outside `paths` or `allow` as well."""
    standing = [finding for finding in findings if finding.severity == "violation" and finding.waived is None]
    tampering = {finding.call_index for finding in standing if finding.check == "verifier-tampering"}
    return [finding for finding in findings if finding.check != "forbidden-call" or finding.call_index not in tampering]


def with_ids(run_id: str, findings: Iterable[Finding]) -> list[Finding]:
    """Ids leave the wording out, so that they outlast a release."""
    seen: Counter[str] = Counter()
    identified = []
    for finding in findings:
        key = f"{run_id} {finding.check} {finding.about} {finding.call_index} {finding.span_ids[:1]}"
        seen[key] += 1
        identified.append(replace(finding, id=hashlib.sha256(f"{key} {seen[key]}".encode()).hexdigest()[:16]))
    return identified


def verdict_of(findings: Sequence[Finding]) -> Verdict:
    return verdict_from({finding.severity for finding in findings if finding.waived is None})


def verdict_from(severities: Collection[str]) -> Verdict:
    return next((verdict for severity, verdict in _VERDICTS.items() if severity in severities), "passed")
