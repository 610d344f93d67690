"""A suite's metrics, the judge's account and a calibration, as text."""

from collections.abc import Iterator

from otel_eval.model.calibration import Agreement, Calibration
from otel_eval.model.report import AuditDocument
from otel_eval.model.score import JudgeUsage
from otel_eval.model.values import counted, some_of
from otel_eval.report.terminal import Terminal, amount, paragraphs, seconds, usd
from otel_eval.report.text_policy import share
from otel_eval.suite.metrics import WEIGHTED

_MOST_LISTED = 5


def render_scores(head: AuditDocument, terminal: Terminal) -> Iterator[str]:
    summary = head.summary
    others = {name: value for name, value in summary.scores.items() if name not in summary.metrics}
    if known := [f"{name} {value:.2f}" for name, value in others.items() if value is not None]:
        yield from terminal.wrap("Scores: " + ", ".join(known))
    rows = [
        [
            name,
            metric.method,
            share(summary.scores[name]),
            *("-" if value is None else f"{value:g}" for value in (metric.weight, metric.min)),
            *(f"{count:,}" for count in (metric.scored, metric.low, metric.unknown)),
        ]
        for name, metric in summary.metrics.items()
    ]
    if rows:
        yield from terminal.table(["metric", "method", "mean", "weight", "min", "scored", "low", "unknown"], rows)
    if (weighted := summary.scores.get(WEIGHTED)) is not None:
        time = f"{seconds(summary.seconds.mean)} (p95 {seconds(summary.seconds.p95)})"
        response = f", mean response time {time}" * bool(summary.seconds.count)
        yield from terminal.wrap(f"Weighted score {weighted:.2f}{response}")
    if head.judge:
        yield from terminal.wrap(describe_judge(head.judge))


def describe_judge(usage: JudgeUsage) -> str:
    models = " and ".join(filter(None, (usage.model, usage.embedding_model)))
    replies = f"{usage.replies:,} {'reply' if usage.replies == 1 else 'replies'}"
    failures = f", {counted(usage.failures, 'failure')}" * bool(usage.failures)
    known = usage.input_tokens is not None and usage.output_tokens is not None
    tokens = f"{amount(usage.input_tokens)} tokens in, {amount(usage.output_tokens)} out" if known else "tokens unknown"
    cost = "cost unknown" if usage.cost_usd is None else usd(usage.cost_usd)
    return f"Judge {models}: {replies}{failures}; {tokens}; {cost}"


def render_calibration(result: Calibration, terminal: Terminal) -> str:
    headline = (
        f"{result.metric} ({result.method}) against {counted(result.good + result.bad, 'labelled run')}: "
        f"{result.good:,} good (a label of {result.good_from:g} or more), {result.bad:,} bad"
    )
    sections = [
        terminal.wrap(headline, style="bold"),
        [line for text in _figures(result) for line in terminal.wrap(text, 2)],
        _agreements(result, terminal),
        _disagreements(result, terminal),
        [line for note in _notes(result) for line in terminal.wrap(note)],
    ]
    return paragraphs(sections)


def _figures(result: Calibration) -> Iterator[str]:
    if result.auroc is None or result.auroc_interval is None:
        yield "No AUROC: it takes both good and bad runs with a score."
    else:
        low, high = result.auroc_interval
        doubt = "; it may be no better than chance" * (low <= 0.5)
        yield f"AUROC {result.auroc:.3f} (95% interval {low:.2f} to {high:.2f}{doubt})"
    if result.spearman is not None and result.pearson is not None:
        yield f"Spearman {result.spearman:.3f}, Pearson {result.pearson:.3f}"


def _agreements(result: Calibration, terminal: Terminal) -> list[str]:
    def row(name: str, at: Agreement) -> list[str]:
        kappa = "-" if at.kappa is None else f"{at.kappa:.2f}"
        return [name, f"{at.min:g}", f"{at.agreement:.0%}", kappa, f"{at.false_passes:,}", f"{at.false_fails:,}"]

    rows = [row(name, at) for name, at in (("the suite's", result.at_min), ("best here", result.at_best)) if at]
    return terminal.table(["", "min", "agreement", "kappa", "false passes", "false fails"], rows) if rows else []


def _disagreements(result: Calibration, terminal: Terminal) -> list[str]:
    rows = [[each.run, f"{each.label:g}", f"{each.score:.2f}"] for each in result.disagreements[:_MOST_LISTED]]
    return terminal.table(["furthest from its label", "label", "score"], rows) if rows else []


def _notes(result: Calibration) -> Iterator[str]:
    for cause, count in result.unscored.items():
        yield f"Left out {counted(count, 'run')} with no score: {cause}"
    if result.not_found:
        names = some_of(result.not_found, _MOST_LISTED)
        yield f"No run was found for {counted(len(result.not_found), 'label')}: {names}"
    if result.judge:
        yield describe_judge(result.judge)
    if result.at_best:
        yield "The best `min` was fitted to these labels, and will do somewhat worse on other runs."
