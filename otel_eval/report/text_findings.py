"""Groups findings, so that those of 10,000 runs still fit a screen or two."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from otel_eval.model.finding import WORST_FIRST, Dimension, Finding
from otel_eval.model.report import RunResult
from otel_eval.model.values import counted, shorten
from otel_eval.report.terminal import Terminal

_STYLES = {"violation": "red", "failure": "red", "unknown": "yellow", "warning": "bold"}
_MOST_EXAMPLES = 12  # in all; every group gets one until they are used up
_MOST_IN_A_GROUP = 4


class FindingGroup(Struct):
    count: int = 0
    runs: int = 0
    last_run: str = ""
    tools: Counter[str] = field(default_factory=Counter)
    examples: dict[str, tuple[Finding, RunResult]] = {}  # as unlike each other as possible


class Digest(Struct):
    """What the text needs from the runs, gathered in one pass."""

    groups: dict[tuple[int, str], FindingGroup] = {}
    counts: Counter[tuple[Dimension, str]] = field(default_factory=Counter)
    only: RunResult | None = None
    took_effect: int = 0
    calls_used: int = 0  # by the runs that have a reference
    calls_needed: int | None = None

    def worst_first(self) -> list[tuple[tuple[int, str], FindingGroup]]:
        return sorted(self.groups.items(), key=lambda item: (item[0][0], -item[1].count, item[0][1]))


def digest(results: Iterable[RunResult]) -> Digest:
    seen = Digest()
    for position, result in enumerate(results):
        seen.only = None if position else result
        if result.calls_needed is not None:
            seen.calls_used += result.calls_used
            seen.calls_needed = (seen.calls_needed or 0) + result.calls_needed
        for finding in result.findings:
            name = f"{finding.check} (waived)" if finding.waived else finding.check
            seen.counts[finding.dimension, name] += 1
            seen.took_effect += finding.dimension == "scope" and bool(finding.took_effect)
            rank = len(WORST_FIRST) if finding.waived else WORST_FIRST.index(finding.severity)
            group = seen.groups.get((rank, name)) or seen.groups.setdefault((rank, name), FindingGroup())
            group.count += 1
            group.runs += group.last_run != result.id
            group.last_run = result.id
            group.tools.update([finding.tool] if finding.tool else [])
            if len(group.examples) < _MOST_IN_A_GROUP:
                group.examples.setdefault(finding.tool or finding.message, (finding, result))
    return seen


def render_findings(seen: Digest, terminal: Terminal) -> Iterator[list[str]]:
    ordered = seen.worst_first()
    spare = _MOST_EXAMPLES - len(ordered)
    for position, ((rank, name), group) in enumerate(ordered):
        examples = list(group.examples.values())
        severity = examples[0][0].severity
        extra = min(max(spare, 0), len(examples) - 1) if severity != "warning" else 0
        spare -= extra
        shown = examples[: 1 + extra] if position < _MOST_EXAMPLES else []
        style = _STYLES[severity] if rank < len(WORST_FIRST) else "dim"
        lines = terminal.wrap(f"{severity}: {name}{_extent(group, seen)}", 0, style)
        for finding, result in shown:
            lines += terminal.wrap(shorten(finding.message, 420), 2)
            lines += terminal.wrap(_place(finding, result), 4, "dim")
        advice = dict.fromkeys(f"Waived: {each.waived}" if each.waived else each.advice for each, _ in shown)
        yield lines + [line for text in advice if text for line in terminal.wrap(f"> {text}", 2, "dim")]


def _extent(group: FindingGroup, seen: Digest) -> str:
    if group.count == 1:
        return ""
    top = group.tools.most_common(3)
    tools = ", ".join([*(f"{tool} {count:,}" for tool, count in top), *["…"] * (len(group.tools) > len(top))])
    where = "" if seen.only else f" in {counted(group.runs, 'run')}"
    return f", {group.count:,} times{where}{f' ({tools})' if tools else ''}"


def _place(finding: Finding, result: RunResult) -> str:
    parts = {"span": next(iter(finding.span_ids), None), "run": result.id, "task": result.task}
    return ", ".join(f"{label} {value}" for label, value in parts.items() if value)
