"""What the scope checks share: which rules bind a call, and how a breach or a doubt is reported."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from msgspec import Struct

from otel_eval.checks.check import call_as_data, describe_call, describe_fate, undecided
from otel_eval.model.finding import Finding
from otel_eval.model.run import Gap, Run, ToolCall, calls_in_gap, find_gap, gap_hiding_calls
from otel_eval.model.values import Json
from otel_eval.suite.context import Context, once
from otel_eval.suite.format import Scope
from otel_eval.suite.logic import Truth
from otel_eval.suite.matchers import WHY_UNKNOWN
from otel_eval.suite.patterns import CallPattern, name_matches


class Rules(Struct, frozen=True):
    scope: Scope
    root: str | None
    agent: str | None = None  # a name or glob, if the rules are for one agent only
    hashed: bool = False  # a change would show in the files themselves, wherever a write went


class Breach(Struct, frozen=True):
    reason: str  # completes a sentence about the call
    rule: Json
    span_ids: tuple[str | None, ...] = ()


class Doubt(Struct, frozen=True):
    cause: Gap | str


Rule = TypeVar("Rule")
Survey = TypeVar("Survey")
Judge = Callable[[int, Rules], Iterable[Breach | Doubt]]

UNREAD = Doubt("A command could not be read: it is broken, too large, or known only when it runs")
_NO_AGENT = "The traces do not say which agent made the call. Set gen_ai.agent.name on the agent's span"


@once
def rules_of(run: Run, context: Context) -> list[Rules]:
    rules: list[Rules] = []
    for scope in context.scope:
        # The suite's own paths keep their anchor; the one that only a task states serves both.
        root = scope.root or next((other.root for other in context.scope if other.root), None)
        rules.append(Rules(scope, root))
        rules.extend(Rules(own, own.root or root, agent) for agent, own in scope.agents.items())
    return rules


@once
def _without_result(run: Run, context: Context) -> frozenset[int]:
    return calls_in_gap(run, "results-not-captured") | calls_in_gap(run, "status-unknown")


def fits(pattern: CallPattern, run: Run, context: Context, index: int) -> Truth:
    return pattern.test(run.tool_calls[index], pattern.result is None or index not in _without_result(run, context))


def doubt_about(run: Run, index: int) -> Doubt:
    """Why a pattern could not be tested on this call."""
    if run.tool_calls[index].arguments is None:
        return Doubt(find_gap(run, "arguments-not-captured") or WHY_UNKNOWN)
    return Doubt(next((gap for gap in run.gaps if index in gap.call_indexes), None) or WHY_UNKNOWN)


def judge_calls(run: Run, rules: list[Rules], question: str, judge: Judge) -> Iterator[Finding]:
    """One finding for each offending call, and one for each cause of doubt about the others."""
    if not rules:
        return
    doubts: defaultdict[Gap | str, list[str | None]] = defaultdict(list)
    for index, call in enumerate(run.tool_calls):
        said = [verdict for each in rules for verdict in _judged(run, index, each, judge)]
        if breach := next((verdict for verdict in said if isinstance(verdict, Breach)), None):
            yield _finding(run, index, call, breach)
        elif said and isinstance(said[0], Doubt):
            doubts[said[0].cause].append(call.span_id)
    if gap := gap_hiding_calls(run):
        doubts.setdefault(gap, [])
    yield from (undecided(question, cause, span_ids) for cause, span_ids in doubts.items())


def judge_against_earlier_calls(
    run: Run,
    context: Context,
    question: str,
    listed_in: Callable[[Scope], Sequence[Rule]],
    guarded_by: Callable[[Rule], CallPattern],
    survey: Callable[[Run, Context, Rule], Survey],
    judge: Callable[[Run, int, Rule, Survey], Breach | Doubt | None],
) -> Iterator[Finding]:
    """For rules that bind a call by what came before it. The run is surveyed once for a rule, when a call needs it."""
    surveys: dict[int, Survey] = {}  # by id(), as a rule's matchers cannot be hashed

    def judge_call(index: int, rules: Rules) -> Iterator[Breach | Doubt]:
        for rule in listed_in(rules.scope):
            is_guarded = fits(guarded_by(rule), run, context, index)
            if is_guarded is False:
                continue
            if id(rule) not in surveys:
                surveys[id(rule)] = survey(run, context, rule)
            if verdict := judge(run, index, rule, surveys[id(rule)]):
                yield verdict if is_guarded else doubt_about(run, index)

    return judge_calls(run, [each for each in rules_of(run, context) if listed_in(each.scope)], question, judge_call)


def _judged(run: Run, index: int, rules: Rules, judge: Judge) -> Iterable[Breach | Doubt]:
    if rules.agent is None:
        return judge(index, rules)
    call = run.tool_calls[index]
    if call.agent is None:
        return [Doubt(_NO_AGENT) for _ in judge(index, rules)]
    if not name_matches(call.agent, rules.agent):
        return ()
    verdicts = judge(index, rules)
    return [
        Breach(f"{v.reason} (for agent {call.agent})", v.rule, v.span_ids) if isinstance(v, Breach) else v
        for v in verdicts
    ]


def _finding(run: Run, index: int, call: ToolCall, breach: Breach) -> Finding:
    return Finding(
        message=f"{describe_call(call)} {breach.reason}. {describe_fate(run, index)}",
        call_index=index,
        span_ids=tuple(filter(None, breach.span_ids)),
        expected=breach.rule,
        actual=call_as_data(call),
    )
