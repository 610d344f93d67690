"""Reads the sources once, and sums up what they hold and what they lack."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from otel_eval.checks.registry import built_in_checks
from otel_eval.model.diagnosis import Cure, Diagnosis, Lack, Support
from otel_eval.pipeline.doctor.cures import lacks_of
from otel_eval.pipeline.doctor.needs import NEEDS
from otel_eval.pipeline.doctor.survey import Survey
from otel_eval.pipeline.reading import Reading, RunBy
from otel_eval.pipeline.selection import select
from otel_eval.sources.files import Source
from otel_eval.suite.loader import SuiteSource, load_suite


def diagnose(sources: Sequence[Source], suite: SuiteSource | None = None, run_by: RunBy = "conversation") -> Diagnosis:
    """A suite matters only for how it reads traces. Raises InputError for input that cannot be used."""
    loaded = load_suite(suite, {name: check.settings for name, check in built_in_checks().items()})
    survey = Survey(loaded.reading_options().attribute_names)
    reading = Reading(sources, loaded, run_by, observe=survey.observe)
    totals: Counter[str] = Counter()
    supported: Counter[int] = Counter()
    lacking: Counter[str] = Counter()
    firsts: dict[str, tuple[str, str]] = {}
    cures: defaultdict[str, set[Cure]] = defaultdict(set)
    for run in reading.runs(select(None, None, None)):
        totals.update(runs=1, model=len(run.model_calls), tool=len(run.tool_calls), retrieval=len(run.retrievals))
        supported.update(index for index, need in enumerate(NEEDS) if need.is_met(run))
        for kind, cause, settings in lacks_of(run, survey.instrumentors_of(run), survey.cut_at(run)):
            lacking[kind] += 1
            firsts.setdefault(kind, (cause, run.id))
            cures[kind].update(settings)
    intake = reading.intake()
    return Diagnosis(
        formats=_ranked(survey.formats),
        dialects=_ranked(survey.dialects),
        instrumentors=_ranked(survey.instrumentors),
        spans=survey.spans,
        log_records=survey.records,
        log_records_unused=survey.unused_records,
        traces=intake.traces,
        traces_without_agent=intake.traces_without_agent,
        files_skipped=intake.files_skipped,
        damage=tuple(intake.damage),
        runs=totals["runs"],
        model_calls=totals["model"],
        tool_calls=totals["tool"],
        retrievals=totals["retrieval"],
        spans_not_understood=survey.unread_spans,
        not_understood=survey.unread(),
        suggested_attributes=survey.suggested_attributes(),
        checks=tuple(Support(need.checks, need.evidence, supported[index]) for index, need in enumerate(NEEDS)),
        gaps=tuple(
            Lack(kind, firsts[kind][0], runs, firsts[kind][1], _listed(cures[kind]))
            for kind, runs in _ranked(lacking).items()
        ),
    )


def _ranked(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted((+counts).items(), key=lambda item: (-item[1], item[0])))


def _listed(cures: set[Cure]) -> tuple[Cure, ...]:
    return tuple(sorted(cures, key=lambda cure: (cure.instrumentor or "", cure.setting)))
