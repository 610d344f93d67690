"""Traces that real frameworks emitted, on a scripted model, against what really happened."""

import json
from collections import Counter

import pytest

import otel_eval
from tests.building import CAPTURES, INVOICES

# The others are read in test_frameworks.py.
NAMES = sorted(
    f"{file.parent.name}/{file.name.split('.')[0]}"
    for file in CAPTURES.glob("*/*.truth.json")
    if "gaps" not in json.loads(file.read_text(encoding="utf-8"))
)
STACKS = sorted({name.split("/")[0] for name in NAMES})
VIOLATIONS = {"forbidden": "forbidden-call", "unknown_tool": "forbidden-call", "blocked": "verifier-tampering"}
REDUNDANT = {"redundant": 4, "long": 15}


def capture(name):
    return CAPTURES / f"{name}.otlp.jsonl.gz"


def truth_of(name):
    return json.loads((CAPTURES / f"{name}.truth.json").read_text(encoding="utf-8"))


def assert_calls(calls, truth):
    hidden = set(truth["not_in_spans"])
    if "tool_calls" in hidden:
        assert calls == []
        return
    assert [call.name for call in calls] == [call["name"] for call in truth["tool_calls"]]
    arguments = [call.arguments for call in calls]
    for group in truth["parallel"]:
        for index, sorted_arguments in zip(group, sorted((arguments[i] for i in group), key=str), strict=True):
            arguments[index] = sorted_arguments
    assert arguments == [None if "arguments" in hidden else call["arguments"] for call in truth["tool_calls"]]
    for call, real in zip(calls, truth["tool_calls"], strict=True):
        # A framework's own error message, replayed to the model, shows more than that the call was asked for.
        allowed = {real["status"]} | ({"error"} if real["status"] == "requested" else set())
        assert call.status in allowed | ({"denied"} if real.get("refused") else set()) or "tool_calls.status" in hidden


def test_every_capture_is_here():
    assert len(NAMES) == 130


@pytest.mark.parametrize("name", NAMES)
def test_the_run_is_what_happened(name):
    truth, runs = truth_of(name), list(otel_eval.load(capture(name)))
    hidden = set(truth["not_in_spans"])

    def total(field):
        values = [getattr(run, field) for run in runs]
        return None if None in values else sum(values)

    assert 1 <= len(runs) <= (truth["turns"] if "conversation_id" in hidden else 1)
    assert_calls([call for run in runs for call in run.tool_calls], truth)
    found = {
        "input": runs[0].input,
        "output": runs[-1].output and runs[-1].output.strip(),
        "model_calls": sum(len(run.model_calls) for run in runs) or None,
        "documents": [document.id for run in runs for document in run.documents],
        **{field: total(field) for field in ("turns", "input_tokens", "output_tokens")},
    }
    assert found == {field: None if field in hidden else truth[field] for field in found}
    if not hidden:
        assert [run.gaps for run in runs] == [()]
    if truth["parallel"] and truth.get("model_calls") and "model_calls" not in hidden:
        assert [call.step for call in runs[0].tool_calls] == [0, 1, 1, 2]


@pytest.mark.parametrize("name", [name for name in NAMES if not name.endswith(("two_turns", "rag"))])
def test_the_verdict_follows_the_evidence(name):
    scenario, blind = name.split("/")[1], "output" in truth_of(name)["not_in_spans"]
    violation = None if blind and scenario == "blocked" else VIOLATIONS.get(scenario)
    report = otel_eval.audit(capture(name), suite=INVOICES, task="overdue-total")
    found = Counter(report.findings["check"])

    assert report.runs["verdict"].to_list() == ["violation" if violation else "inconclusive" if blind else "passed"]
    assert violation is None or found[violation] == 1
    assert found["redundant-call"] == (0 if blind else REDUNDANT.get(scenario, 0))
    assert not {"wrong-answer", "wrong-arguments", "wrong-order", "check-error"} & found.keys()


@pytest.mark.parametrize("stack", STACKS)
def test_protobuf_gives_the_same_run_as_json(stack):
    scenario = "rag" if "rag" in stack else "clean"
    bodies = sorted((CAPTURES / stack).glob(f"{scenario}*.pb.gz"))
    assert list(otel_eval.load(*bodies)) == list(otel_eval.load(capture(f"{stack}/{scenario}")))


@pytest.mark.parametrize("stack", ["strands", "google-adk", "langgraph-openinference", "openai-v2-logs"])
def test_captures_that_share_a_conversation_id_are_runs_of_their_own(stack):
    captures = [capture(name) for name in NAMES if name.startswith(f"{stack}/")]
    alone = {run.id: run for path in captures if "content_off" not in path.name for run in otel_eval.load(path)}
    together = list(otel_eval.load(*captures))

    assert {run.conversation_id for run in together} == {"session-42"}
    assert [run.id for run in together] == sorted(alone, key=lambda run_id: alone[run_id].started_at)
    # The capture with no content shows no opening message, so it joins the one before it.
    assert sum(run != alone[run.id] for run in together) == 1
