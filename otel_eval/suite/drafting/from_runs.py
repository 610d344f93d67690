"""Drafts a suite from runs that are taken to be good."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from otel_eval.dialects.own import TASK_KEYS
from otel_eval.model.run import Run, ToolCall, find_gap, gap_hiding_calls, gap_hiding_end
from otel_eval.model.values import PSEUDONYM, Json, as_text, counted, fingerprint, folded, quote
from otel_eval.suite.drafting.agreement import reference_for
from otel_eval.suite.drafting.draft import Draft, Ids, Row, declared, just
from otel_eval.suite.drafting.writing import Noted, bare
from otel_eval.suite.format import Effect

GuessFromCall = Callable[[ToolCall, bool], tuple[Effect, str]]  # told whether another agent ran inside the call

_MOST_CAUTIOUS_FIRST = ("exec", "write", "read", "none")
_FEWEST_SECONDS = 5
_LONGEST_GREETING = 15  # bytes, in at most two words
_ABOUT = (
    "It holds later runs to what these did, so read it through: whatever was wrong in them is now expected. Answers "
    "are not checked until you add `answer` or `mentions` to a task's `expect`."
)
_BUDGET_NOTE = "For every run, unless its task has its own: half as much again as the most seen, and twice the time."


class _Trial(Struct, frozen=True):
    """As much of a run as a draft needs. A figure is None where the run cannot show it."""

    task: str | None
    said: tuple[str | None, ...]  # by the user, in each turn
    as_recorded: bool  # whether its input is untouched by redaction
    answer: str | None
    calls: list[ToolCall]  # those that took effect, without their results
    spent: dict[str, float | None]
    may_lack_calls: bool


def draft_from_runs(runs: Iterable[Run], guess: GuessFromCall, redact: Callable[[Json], Json]) -> Draft | None:
    """None if there is no run to learn from."""
    guesses: dict[str, tuple[Effect, str]] = {}
    worked: Counter[str] = Counter()
    trials: list[_Trial] = []
    crashed = 0
    for run in runs:
        if run.error or (run.harness and run.harness.error):
            crashed += 1
            continue
        inner = {each.parent: each.agent for each in run.model_calls}
        for index, call in enumerate(run.tool_calls):
            guessed = guess(call, inner.get(index) not in (None, call.agent))
            options = guessed, guesses.get(call.name, guessed)
            guesses[call.name] = min(options, key=lambda option: _MOST_CAUTIOUS_FIRST.index(option[0]))
            worked[call.name] += call.status == "ok"
        trials.append(_trial(run, redact))
    if not trials:
        return None
    writes = {name for name, (effect, _) in guesses.items() if effect in ("write", "exec")}
    trials = [replace(trial, calls=[call for call in trial.calls if call.name in writes]) for trial in trials]
    allowed = [just(n) if worked[n] else Noted(just(n), "it never worked: was it refused?") for n in sorted(guesses)]
    draft = Draft(
        [f"Drafted from {counted(len(trials), 'run')}. {_ABOUT}"], tools=declared(guesses, guesses.__getitem__)
    )
    draft.settings["scope"] = Noted({"allow": allowed}, above="Any attempt at another tool is a violation.")
    if budget := _budget(trials):
        draft.settings["budget"] = Noted(budget, above=_BUDGET_NOTE)
    ids = Ids(trial.task for trial in trials if trial.task)
    for group in _by_task(trials):
        draft.tasks.append(task := _task(_telling(group), ids))
        if task.get("budget") == budget:
            del task["budget"]
        if all(trial.task or (trial.as_recorded and trial.said[0] == group[0].said[0]) for trial in group):
            draft.joined.add(bare(task["id"]))
    if crashed:
        draft.warnings.append(f"left out {counted(crashed, 'run')} that crashed")
    if unknown := sum(not (trial.task or trial.said[0]) for trial in trials):
        draft.warnings.append(f"no task for {counted(unknown, 'run')} whose input was not captured")
    return draft


def _trial(run: Run, redact: Callable[[Json], Json]) -> _Trial:
    said = {message.turn: message.text for message in run.messages if message.role == "user"}
    tokens = None if run.input_tokens is None or run.output_tokens is None else run.input_tokens + run.output_tokens
    spent = {"tool_calls": len(run.tool_calls), "seconds": run.seconds, "tokens": tokens}
    worked = (call for call in run.tool_calls if call.status == "ok")
    return _Trial(
        next((as_text(run.attributes[key]).strip() for key in TASK_KEYS if key in run.attributes), None),
        tuple(redact(said.get(turn, "")).strip() or None for turn in range(max(run.turns, 1))),
        redact(run.input) == run.input,
        redact(run.output),
        [replace(call, arguments=redact(call.arguments), result=None) for call in worked],
        dict.fromkeys(spent) if gap_hiding_calls(run) else spent,
        bool(gap_hiding_calls(run) or gap_hiding_end(run) or find_gap(run, "status-unknown"))
        or (run.output is None and not run.model_calls and not run.tool_calls),
    )


def _wording(said: Sequence[str | None]) -> tuple[str, ...]:
    """Inputs that differ only in what is redacted cannot be told apart later."""
    return tuple(folded(PSEUDONYM.sub("\0", text or "")) for text in said)


def _by_task(trials: list[_Trial]) -> Iterable[list[_Trial]]:
    named = {_wording(trial.said[:1]): trial.task for trial in trials if trial.task and trial.said[0]}
    groups: defaultdict[object, list[_Trial]] = defaultdict(list)
    for trial in trials:
        if trial.task or trial.said[0]:
            opening = _wording(trial.said[:1])
            groups[trial.task or named.get(opening) or opening].append(trial)
    for key, group in groups.items():
        if isinstance(key, tuple) and _differ_later(group):
            apart: defaultdict[object, list[_Trial]] = defaultdict(list)
            for trial in group:
                apart[_wording(trial.said)].append(trial)
            yield from apart.values()
        else:
            yield group


def _differ_later(group: list[_Trial]) -> bool:
    """Whether conversations that open alike are several tasks, rather than one whose user never words it the same."""
    if not all(len(trial.said) > 1 and all(trial.said) for trial in group):
        return False
    if len({frozenset(call.name for call in trial.calls) for trial in group}) > 1:
        return True
    opening = group[0].said[0] or ""
    is_greeting = len(opening.split()) <= 2 and len(opening.encode()) <= _LONGEST_GREETING
    is_scripted = min(Counter(_wording(trial.said) for trial in group).values()) > 1
    deeds = {fingerprint([call.arguments for call in trial.calls]) for trial in group}
    return len(deeds) > 1 and (is_greeting or is_scripted)


def _telling(group: list[_Trial]) -> list[_Trial]:
    """Without the trials that may only seem to lack a write, which would otherwise become optional."""
    whole = [Counter(call.name for call in trial.calls) for trial in group if not trial.may_lack_calls]
    return [
        trial
        for trial in group
        if not (trial.may_lack_calls and any(Counter(call.name for call in trial.calls) < each for each in whole))
    ]


def _task(trials: list[_Trial], ids: Ids) -> Row:
    first = trials[0]
    name = next((trial.task for trial in trials if trial.task), None) or ids.after(first.said[0] or "")
    task: Row = {"id": Noted(name, counted(len(trials), "run"))}
    if len(first.said) > 1 and all(first.said) and all(_wording(t.said) == _wording(first.said) for t in trials):
        task["turns"] = [
            {"input": text, "expect": reference_for([[c for c in t.calls if c.turn == turn] for t in trials])}
            for turn, text in enumerate(first.said)
        ]
    else:
        # A run that does not name its task can only find it by its input.
        opening = next((trial.said[0] for trial in trials if not trial.task), first.said[0])
        task |= {"input": opening} if opening else {}
        seen = f"it answered {quote(first.answer, 90)}" if first.answer else ""
        task["expect"] = Noted(reference_for([trial.calls for trial in trials]), seen)
    return task | ({"budget": budget} if (budget := _budget(trials)) else {})


def _budget(trials: Sequence[_Trial]) -> Row:
    """Only what every one of the runs can show, since a limit that cannot be checked makes a run inconclusive."""
    most = {}
    for key in trials[0].spent:
        figures = [figure for trial in trials if (figure := trial.spent[key]) is not None]
        if len(figures) == len(trials):
            most[key] = max(figures)
    room = {
        key: max(2 * value, _FEWEST_SECONDS) if key == "seconds" else 1.5 * value + 1 for key, value in most.items()
    }
    return {key: _round_up(value) for key, value in room.items()}


def _round_up(value: float) -> int:
    """To two significant digits."""
    unit = int(10 ** max(len(str(int(value))) - 2, 0))
    return math.ceil(value / unit) * unit
