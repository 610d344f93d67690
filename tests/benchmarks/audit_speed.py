"""The whole `audit` process on the seeded workload: with a scope rule, waste, tails and a JSON report.

    python -m tests.benchmarks.audit_speed [--huge] [--peer] [--keep FOLDER]

A round runs every command once, so that a slow spell of the machine does not fall on one alone. CPU is that of the
process and its workers; memory, the peak of the largest one.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.benchmarks import workload
from tests.collecting import compact_all, open_log

TRACES = 10_000
COMMAND = [sys.executable, "-m", "otel_eval"]
ALONE = "--jobs", 1
RULES = {"scope": {"deny": [workload.FORBIDDEN]}}
DECODE = "import orjson, sys\nfor line in open(sys.argv[1], 'rb'): orjson.loads(line)"
PEER = "agentevals-cli==0.11.0"
# Bytecode is cached, as it is for an installed package.
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def measure(words):
    began = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, words)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=ENVIRONMENT
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode in (0, 1), words
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - began, megabytes)


def audit(source, planted, *options, suite="rules.json"):
    Path("report.json").unlink(missing_ok=True)
    cost = measure([*COMMAND, "audit", source, "--suite", suite, "-o", "report.json", *options])
    with Path("report.json").open("rb") as report:
        head = b"".join(iter(report.readline, b'  "runs": [\n')) + b'"runs": []}'
    found = json.loads(head)["summary"]["findings"].get("forbidden-call", 0)
    assert planted == found, f"{found} forbidden calls were found, of {planted}"
    return cost


def mean_of(times, measurement):
    return Cost(*map(statistics.mean, zip(*[measurement() for _ in range(times)], strict=True)))


def in_rounds(rounds, pick, **measurements):
    costs = [[each() for each in measurements.values()] for _ in range(rounds)]
    picked = [Cost(*map(pick, zip(*own, strict=True))) for own in zip(*costs, strict=True)]
    return SimpleNamespace(**dict(zip(measurements, picked, strict=True)))


def show(what, cost, remark=""):
    print(f"{what:<44}{cost.cpu:8.2f}{cost.wall:8.2f}{cost.megabytes:7.0f}  {remark}", flush=True)


def write_inputs():
    truth, tasks = Counter(), []
    with Path("10k.jsonl").open("w") as lines, Path("10k.pb").open("wb") as frames, open_log(Path("store")) as log:
        for batch in workload.batches(TRACES, 1, "genai", truth):
            body = workload.to_protobuf(batch)
            lines.write(workload.to_json(batch) + "\n")
            frames.write(len(body).to_bytes(4) + body)
            log.append("traces", body).result()
            tasks += [span for span in batch if span.kind == workload.INTERNAL]
    compact_all(Path("store"))
    Path("one.jsonl").write_text(workload.to_json(next(workload.batches(1, 1, "genai", Counter()))))
    Path("rules.json").write_text(json.dumps(RULES))
    Path("tasks.json").write_text(json.dumps(RULES | {"tasks": list(a_task_for_each_trace(tasks))}, indent=1))
    Path("truth.json").write_text(json.dumps(truth))


def a_task_for_each_trace(spans):
    calls = []
    for span in spans:
        if span.parent_id:
            calls.append(
                {"tool": span.attrs["gen_ai.tool.name"], "args": json.loads(span.attrs["gen_ai.tool.call.arguments"])}
            )
        else:
            question = json.loads(span.attrs["gen_ai.input.messages"])[0]["parts"][0]["content"]
            yield {"id": span.trace_id.hex(), "input": question, "expect": {"calls": calls}}
            calls = []


def multiplied(copies):
    """The workload again and again, later each time and with new ids. Generating it anew would take an hour."""
    target = Path(f"{copies}0k.pb")
    if not target.exists():
        with target.open("wb") as frames:
            for copy in range(copies):
                for body in workload.read_requests("10k.pb"):
                    body = _shifted(body, copy)
                    frames.write(len(body).to_bytes(4) + body)
    return target


def _shifted(body, copy):
    request = ExportTraceServiceRequest.FromString(body.replace(b"session-", b"s%06d-" % copy))
    for span in request.resource_spans[0].scope_spans[0].spans:
        span.trace_id = copy.to_bytes(2) + span.trace_id[2:]
        span.start_time_unix_nano += copy * TRACES * 50_000_000
        span.end_time_unix_nano += copy * TRACES * 50_000_000
    return request.SerializeToString()


def peer_command():
    """agentevals-cli in an environment of its own, with one case for all traces and no network."""
    if not Path("peer").exists():
        subprocess.run([sys.executable, "-m", "venv", "peer"], check=True)
        subprocess.run(["peer/bin/pip", "install", "--quiet", PEER], check=True)
    turn = {"user_content": {"parts": [{"text": "hello"}]}, "intermediate_data": {"tool_uses": [{"name": "get_order"}]}}
    cases = [{"eval_id": "case", "conversation": [turn]}]
    Path("eval-set.json").write_text(json.dumps({"eval_set_id": "bench", "eval_cases": cases}))
    options = "--eval-set eval-set.json -m tool_trajectory_avg_score --format otlp-json --group-by trace --output json"
    return ["unshare", "-rn", "peer/bin/agentevals", "run", "10k.jsonl", *options.split()]


def run_small(planted, peer):
    by_trace = partial(audit, "10k.jsonl", planted, *ALONE, "--run-by", "trace")
    of = in_rounds(
        9,
        statistics.median,
        help=partial(measure, [*COMMAND, "--help"]),
        one=partial(audit, "one.jsonl", 0),
        orjson=partial(measure, [sys.executable, "-c", DECODE, "10k.jsonl"]),
        json=partial(audit, "10k.jsonl", planted, *ALONE),
        protobuf=partial(audit, "10k.pb", planted, *ALONE),
        store=partial(audit, "store", planted, *ALONE),
        shared=partial(audit, "10k.jsonl", planted),
        by_trace=by_trace,
        tasks=partial(by_trace, suite="tasks.json"),
    )
    show("--help", of.help)
    show("1 trace", of.one)
    show("10,000 traces: orjson only decodes", of.orjson)
    show("10,000 traces of JSON, --jobs 1", of.json, f"{of.json.cpu / of.orjson.cpu:.1f}x the CPU of orjson")
    show("  from protobuf", of.protobuf, f"{of.protobuf.cpu / of.json.cpu:.2f}x the CPU of JSON")
    show("  from a store", of.store, f"{of.store.cpu / of.json.cpu:.2f}x the CPU of JSON")
    show("  on all cores", of.shared, f"{of.json.wall / of.shared.wall:.2f}x as fast")
    show("  with a task for each trace", of.tasks, f"{of.tasks.cpu / of.by_trace.cpu:.2f}x the CPU without")
    if peer:
        cost = measure(peer_command())
        show(f"  {PEER}", cost, f"{cost.cpu / of.json.cpu:.1f}x our CPU")


def run_large(planted, huge):
    tenfold = partial(audit, multiplied(10), 10 * planted)
    # A short run can fall between the machine's slow spells, and a long one cannot. Ten in a row are its match.
    small = partial(mean_of, 10, partial(audit, "10k.pb", planted, *ALONE))
    large = in_rounds(2, min, small=small, alone=partial(tenfold, *ALONE), shared=tenfold)
    growth = large.alone.cpu / large.small.cpu
    show("10,000 traces of protobuf, mean of ten", large.small)
    show("100,000 traces of protobuf, --jobs 1", large.alone, f"{growth:.1f}x the CPU of 10,000")
    show("  on all cores", large.shared, f"{large.alone.wall / large.shared.wall:.2f}x as fast")
    if huge:
        show("1,000,000 traces, on all cores", audit(multiplied(100), 100 * planted))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--huge", action="store_true", help="also 10 million spans, which take 30 GB of disk")
    parser.add_argument("--peer", action="store_true", help=f"also {PEER}, on Linux")
    parser.add_argument("--keep", metavar="FOLDER", type=Path, help="keep the inputs here for the next time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        os.chdir(folder)
        if not Path("truth.json").exists():
            write_inputs()
        planted = json.loads(Path("truth.json").read_text())["forbidden_calls"]
        print(f"{'':<44}{'CPU s':>8}{'wall s':>8}{'MB':>7}")
        run_small(planted, options.peer)
        run_large(planted, options.huge)


if __name__ == "__main__":
    main()
