"""A follower's figures. No label's value comes from a trace."""

from typing import get_args

from otel_eval.checks.registry import built_in_checks
from otel_eval.collector.prometheus import Samples, family, label
from otel_eval.model.finding import Verdict
from otel_eval.pipeline.follow.state import State


def render_figures(state: State, lag_seconds: float) -> str:
    figures = state.figures()
    # A counter must be seen at 0 before its first rise can be.
    checks = [name for name, check in built_in_checks().items() if check.severity == "violation"]
    checks += [name.removeprefix("violations ") for name in figures if name.startswith("violations ")]
    violations = {label("check", check): figures[f"violations {check}"] for check in checks}
    runs = {label("verdict", verdict): figures[f"runs {verdict}"] for verdict in get_args(Verdict)}
    families: list[tuple[str, str, Samples]] = [
        ("violations_total", "Violations seen, each once.", violations),
        ("runs", "Runs by their latest verdict. A revision moves a run from one to another.", runs),
        ("runs_in_progress", "Runs that have not closed.", state.value("SELECT count(*) FROM runs WHERE open")),
        ("verdict_revisions_total", "Results that late spans or later turns changed.", figures["revisions"]),
        ("follow_lag_seconds", "How far the follower is behind the collectors.", round(lag_seconds, 3)),
        ("follow_damaged_parts_total", "Parts of the store that could not be read.", figures["damage"]),
        ("export_events_waiting", "Evaluation events not yet sent.", state.value("SELECT count(*) FROM outbox")),
        ("export_events_sent_total", "Evaluation events that the backend took.", figures["exported"]),
        ("export_events_dropped_total", "Evaluation events given up on.", figures["dropped"]),
    ]
    return "".join(family(*each) for each in families)
