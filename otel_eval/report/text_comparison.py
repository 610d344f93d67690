"""A comparison as text: the decision and its grounds first, then the figures, then the cases one by one."""

from collections.abc import Callable, Iterator

from otel_eval.model.comparison import Attempt, Change, ComparisonDocument, Edit, RunError, Side
from otel_eval.model.report import CallSummary
from otel_eval.model.values import counted, quote, shorten, some_of
from otel_eval.report.terminal import Terminal, amount, paragraphs, seconds, usd
from otel_eval.report.text_policy import (
    MOST_CASES,
    and_more,
    origin,
    render_gates,
    render_matrix,
    render_review,
    share,
    verdict_line,
)

_DECISIONS = {
    "better": "{candidate} is better than {baseline}",
    "worse": "{candidate} is worse than {baseline}",
    "not_worse": "{candidate} is not worse than {baseline} by {margin:g} or more",
    "undecided": "undecided between {baseline} and {candidate}",
}
_TESTS = {
    "mcnemar": "exact McNemar test",
    "sign-flip": "paired permutation test over tasks",
    "fisher": "Fisher's exact test",
    "permutation": "permutation test",
}
_MARKS = {"added": "+", "removed": "-", "changed": "~"}
_MOST_ROWS = 10
_MOST_EDITS = 6
_LONGEST_NAME = 24


def headline(document: ComparisonDocument) -> str:
    names = {"baseline": document.baseline.name, "candidate": document.candidate.name}
    decision = _DECISIONS[document.decision].format(margin=document.margin, **names)
    return "; ".join([*_vetoes(document), decision + " (unpaired)" * (not document.paired)])


def _vetoes(document: ComparisonDocument) -> Iterator[str]:
    """What fails the candidate, whatever the decision."""
    name = document.candidate.name
    if violations := document.candidate.violations:
        yield f"{name} has a violation in {counted(violations, 'run')}"
    elif failed := sum(gate.verdict == "failed" for gate in document.gates):
        yield f"{name} fails {counted(failed, 'gate')}"


def grounds(document: ComparisonDocument) -> Iterator[str]:
    """The statistics, in sentences."""
    if document.test is None or document.interval is None:
        return
    low, high = document.interval
    change = "is unknown" if document.difference is None else f"changed by {document.difference:+.3f}"
    cases = counted(document.cases, "paired task" if document.paired else "unpaired case")
    yield (
        f"Over {cases}, {document.metric} {change} (95% interval {low:+.3f} to {high:+.3f}); "
        f"p = {document.p_value:.2g}, {_TESTS[document.test]}."
    )
    if document.decision in ("better", "worse") and low < 0 < high:
        yield "The interval is more cautious than the test: it allows for unseen tasks that go the other way."
    if unknown := document.baseline.unknown + document.candidate.unknown:
        yield f"The interval and the test allow for {counted(unknown, 'unknown run')} going either way."
    if document.cases_needed:
        yield f"If the results stay in proportion, it would take about {document.cases_needed:,} cases to decide."
        if document.paired and document.candidate.total > document.cases:
            yield "The trials of a task make one case together, so it takes more tasks, not more trials."
    elif document.decision == "undecided" and unknown:
        yield "More cases would not decide it while so many are unknown; `otel-eval doctor` says what traces lack."


def render_comparison(document: ComparisonDocument, terminal: Terminal) -> str:
    sides = document.baseline, document.candidate
    sections = [
        verdict_line(document.verdict, headline(document), terminal),
        [line for text in (*document.reasons, *grounds(document)) for line in terminal.wrap(text, 2)],
        [line for text in document.warnings for line in terminal.wrap(f"Warning: {text}", 0, "yellow")],
        _figures(document, terminal),
        *(list(render_gates(f"Gates for {side.name}", side.gates, terminal)) for side in reversed(sides)),
        *(list(_changes(kind, document, terminal)) for kind in ("regression", "fix")),
        list(_uncompared(document, terminal)),
        *(list(_errors(side, terminal)) for side in sides),
        *(
            render_matrix(f"Labels of {side.name}, expected against answered", side.confusion, terminal)
            for side in sides
        ),
        _slices(document, terminal),
        list(render_review(document.candidate.review, document.candidate.for_review, terminal)),
        [line for text in (*document.notes, *_origins(document)) for line in terminal.wrap(text, style="dim")],
    ]
    return paragraphs(sections)


def side_by_side(document: ComparisonDocument) -> list[list[str]]:
    """A row for each figure that either side has."""
    judged = document.baseline.value is not None or document.candidate.value is not None
    figures: dict[str, Callable[[Side], str]] = {
        "passed" if judged else "runs": lambda side: f"{side.passed:,} of " * judged + f"{side.total:,}",
        f"{document.metric} (95%)": lambda side: share(side.value, side.interval),
        "unknown": lambda side: (
            amount(side.unknown) if document.baseline.unknown or document.candidate.unknown else "-"
        ),
        "violations": lambda side: amount(side.violations),
        "redundant calls a run": lambda side: share(side.mean_redundant_calls),
        "tool calls a run": lambda side: amount(side.mean_tool_calls),
        "mean latency": lambda side: seconds(side.seconds.mean),
        "p95 latency": lambda side: seconds(side.seconds.p95),
        "tokens a run": lambda side: amount(side.mean_tokens),
        "cost a run": lambda side: usd(side.mean_usd),
    }
    rows = [[name, figure(document.baseline), figure(document.candidate)] for name, figure in figures.items()]
    return [row for row in rows if row[1:] != ["-", "-"]]


def _name(side: Side) -> str:
    """Paths differ at their ends."""
    return side.name if len(side.name) <= _LONGEST_NAME else "…" + side.name[1 - _LONGEST_NAME :]


def _figures(document: ComparisonDocument, terminal: Terminal) -> list[str]:
    return terminal.table(["", _name(document.baseline), _name(document.candidate)], side_by_side(document))


def _changes(kind: str, document: ComparisonDocument, terminal: Terminal) -> Iterator[str]:
    changes = [change for change in document.changes if change.kind == kind]
    if changes:
        title, style = ("Fixes", "green") if kind == "fix" else ("Regressions", "red")
        yield from terminal.wrap(f"{title}: {len(changes):,}", 0, style)
    for change in changes[:MOST_CASES]:
        yield from _change(change, document.metric, terminal)
    yield from and_more(len(changes), MOST_CASES, terminal)


def _change(change: Change, metric: str, terminal: Terminal) -> Iterator[str]:
    def result(attempt: Attempt) -> str:
        if metric != "pass_rate":
            return share(attempt.value)
        return attempt.verdict if attempt.total == 1 else f"{attempt.passed:,} of {attempt.total:,} passed"

    before, after = change.baseline, change.candidate
    yield from terminal.wrap(f"task {change.task}: {result(before)}, now {result(after)}", 2)
    labelled = change.expected is not None and before.answer != after.answer
    if labelled:
        answers = f"answered {quote(before.answer, 80)}, now {quote(after.answer, 80)}"
        yield from terminal.wrap(f"expected {change.expected}; {answers}", 4)
    prefix, findings = ("was ", before.findings) if change.kind == "fix" else ("", after.findings)
    for finding in [each for each in findings if not (labelled and each.startswith("wrong-answer:"))][:2]:
        yield from terminal.wrap(prefix + shorten(finding, 240), 4)
    edits = [edit for edit in change.trajectory if edit.kind != "same"]
    for edit in edits[:_MOST_EDITS]:
        yield from terminal.wrap(_edit(edit), 4, "dim")
    if len(edits) > _MOST_EDITS:
        yield from terminal.wrap(f"and {len(edits) - _MOST_EDITS:,} more calls differ", 4, "dim")
    elif change.trajectory and not edits:
        yield from terminal.wrap("the same calls", 4, "dim")


def _edit(edit: Edit) -> str:
    def told(call: CallSummary) -> str:
        arguments = f" {shorten(call.arguments, 100)}" if call.arguments else ""
        return f"{call.name}{arguments}{'' if call.status == 'ok' else f' ({call.status})'}"

    return f"{_MARKS[edit.kind]} {', now '.join(told(call) for call in (edit.baseline, edit.candidate) if call)}"


def _uncompared(document: ComparisonDocument, terminal: Terminal) -> Iterator[str]:
    left = document.uncompared
    for title, tasks in (
        (f"Only in {document.baseline.name}", left.baseline_only),
        (f"Only in {document.candidate.name}", left.candidate_only),
        ("Not compared, because their expectation changed", left.changed),
        (f"Not compared, because neither side has a {document.metric}", left.unscored),
        ("With a run whose result is unknown", document.unknown),
    ):
        if tasks:
            yield from terminal.wrap(f"{title}: {some_of(tasks, MOST_CASES)}", 0, "yellow")


def _errors(side: Side, terminal: Terminal) -> Iterator[str]:
    if side.error_count:
        yield from terminal.wrap(f"Errors of {side.name}: {side.error_count:,}", 0, "bold")
    told = list(dict.fromkeys(map(_error, side.errors)))
    for text in told[:_MOST_ROWS]:
        yield from terminal.wrap(text, 2)
    yield from and_more(len(told) + side.error_count - len(side.errors), _MOST_ROWS, terminal)


def _error(error: RunError) -> str:
    place = f"task {error.task}" if error.task else f"run {error.run}"
    if error.kind in ("confused", "outside-labels"):
        outside = ", which is no label" * (error.kind == "outside-labels")
        return f"{place}: expected {error.expected}, answered {quote(error.actual)}{outside}"
    return f"{place}: {error.kind}: {shorten(error.message, 160)}"


def _slices(document: ComparisonDocument, terminal: Terminal) -> list[str]:
    rows = [
        [
            f"{each.key} {each.name}{'' if each.paired else ' (unpaired)'}",
            f"{each.cases:,}",
            share(each.baseline),
            share(each.candidate),
            f"{each.adjusted_p_value:.2g}",
            each.decision,
        ]
        for each in document.slices[:_MOST_ROWS]
    ]
    header = ["slice", "cases", "baseline", "candidate", "adjusted p", "decision"]
    return terminal.table(header, rows) + and_more(len(document.slices), _MOST_ROWS, terminal) if rows else []


def _origins(document: ComparisonDocument) -> Iterator[str]:
    own = origin(document.date, document.version, document.suite, (), {})
    for side in (document.baseline, document.candidate):
        if (its := origin(side.date, side.version, side.suite, side.models, side.labels)) != own:
            yield f"{side.name}: {its}"
    yield origin(document.date, document.version, document.suite, (), document.labels)
