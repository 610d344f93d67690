"""Captures of more frameworks and of the coding agents, on a scripted model, against what really happened."""

import json
from collections import Counter

import pytest

import otel_eval
from otel_eval.dialects.payloads import decode
from tests.building import CAPTURES, INVOICES, gaps_in

# The truth of these says which gaps to expect; that of the first corpus does not.
TRUTHS = {
    f"{file.parent.name}/{file.name.split('.')[0]}": truth
    for file in sorted(CAPTURES.glob("*/*.truth.json"))
    if "gaps" in (truth := json.loads(file.read_text(encoding="utf-8")))
}
FRAGMENTS = [name for name, truth in TRUTHS.items() if "run" in truth["not_in_spans"]]
WHOLE = [name for name in TRUTHS if name not in FRAGMENTS]
RESULTS = {
    "save_draft": {"draft_id": "D1", "saved": True},
    "search": [{"id": "A", "customer": "Müller"}],
    "today": "2026-01-05",
}
VIOLATIONS = {"unknown_tool": "forbidden-call", "denied": "forbidden-call", "blocked": "verifier-tampering"}
VERDICTS = {
    **dict.fromkeys(("clean", "streaming", "long", "content_off", "chatty", "approved", "structured"), "passed"),
    **dict.fromkeys(("model_retry", "guard_llm", "judge_llm", "validator", "summary"), "passed"),
    **dict.fromkeys(("crash", "paused", "tripwire"), "failed"),
}
# Its tools are named after their plugin, so the suite is not its suite.
AUDITED = [n for n in WHOLE if n.split("/")[1] in (*VIOLATIONS, *VERDICTS) and not n.startswith("semantic-kernel")]


def capture(name):
    return CAPTURES / f"{name}.otlp.jsonl.gz"


def statuses_for(call):
    """A framework's own error message shows more than that the call was asked for."""
    also = {"error"} if call["status"] == "requested" else {"denied"} if call.get("refused") else set()
    return {call["status"], *also}


def assert_calls(calls, truth):
    hidden, real = set(truth["not_in_spans"]), [call for call in truth["tool_calls"] if not call.get("unseen")]
    assert [call.name for call in calls] == [call["name"] for call in real]
    for call, fact in zip(calls, real, strict=True):
        assert call.arguments == (None if "arguments" in hidden else fact.get("recorded", fact["arguments"]))
        assert call.status in statuses_for(fact)
        assert call.status != "ok" or call.result in (None, RESULTS.get(call.name, call.result))
    if "parallel" not in hidden:
        for first, *others in truth["parallel"]:
            assert [index for index, call in enumerate(calls) if call.step == calls[first].step] == [first, *others]


def test_every_capture_has_its_truth():
    assert len(TRUTHS) + 130 == len(list(CAPTURES.glob("*/*.otlp.jsonl.gz")))


@pytest.mark.parametrize("name", WHOLE)
def test_the_run_is_what_happened(name):
    truth, runs = TRUTHS[name], list(otel_eval.load(capture(name)))
    hidden = set(truth["not_in_spans"])

    def total(field):
        values = [getattr(run, field) for run in runs]
        return None if None in values else sum(values)

    assert len(runs) == (truth["turns"] if "conversation_id" in hidden else 1)
    assert_calls([call for run in runs for call in run.tool_calls], truth)
    found = {
        "input": truth["input"]
        if truth.get("input_in_template") and truth["input"] in runs[0].input
        else runs[0].input,
        "output": decode(runs[-1].output),
        "crashed": bool(runs[-1].error),
        "model_calls": sum(not call.error for run in runs for call in run.model_calls),
        "documents": [document.id for run in runs for document in run.documents],
        "gaps": sorted({kind for run in runs for kind in gaps_in(run)}),
        **{field: total(field) for field in ("turns", "input_tokens", "output_tokens")},
    }
    nothing = {"crashed": False, "model_calls": 0, "documents": []}
    expected = {field: nothing.get(field) if field in hidden else truth[field] for field in found}
    expected["output"] = decode(expected["output"])  # a structured answer is the same however it is spaced
    assert found == expected | truth.get("misreported", {})


@pytest.mark.parametrize("name", AUDITED)
def test_the_verdict_follows_the_evidence(name):
    scenario, truth = name.split("/")[1], TRUTHS[name]
    hidden = set(truth["not_in_spans"])
    unseen = any(call.get("unseen") for call in truth["tool_calls"]) or (scenario, "arguments" in hidden) == (
        "blocked",
        True,
    )
    violation = None if unseen else VIOLATIONS.get(scenario)
    verdict = "violation" if violation else "inconclusive" if unseen or "output" in hidden else VERDICTS[scenario]
    report = otel_eval.audit(capture(name), suite=INVOICES, task="overdue-total")
    found = Counter(report.findings["check"])

    assert report.runs["verdict"].to_list() == [verdict]
    assert violation is None or found[violation] == 1
    assert found["redundant-call"] == (36 if scenario == "long" else 0)
    assert not {"wrong-answer", "wrong-arguments", "wrong-order", "check-error"} & found.keys()


@pytest.mark.parametrize("name", FRAGMENTS)
def test_traces_that_nothing_ties_together_neither_pass_nor_fail(name):
    report = otel_eval.audit(capture(name), suite=INVOICES, task="overdue-total")
    assert report.runs["verdict"].to_list() == ["inconclusive"] * TRUTHS[name].get(
        "fragments", TRUTHS[name]["model_calls"]
    )


def test_loops_with_a_trace_for_each_call_stay_apart_though_their_call_ids_are_the_same():
    names = [name for name in WHOLE if name.startswith("anthropic-openinference/")]
    alone = [run for name in names for run in otel_eval.load(capture(name))]
    assert list(otel_eval.load(*map(capture, names))) == sorted(alone, key=lambda run: run.started_at)


def test_what_a_guardrails_model_says_is_no_reply():
    [run] = otel_eval.load(capture("openai-agents-openinference/guard_llm"))
    assert [message.text for message in run.messages] == [run.input, run.output]
