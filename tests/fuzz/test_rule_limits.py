"""Suites, commands and answers far past real use. Each group runs in a process with a cap on memory and CPU time."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from otel_eval import InputError
from otel_eval.suite import user_patterns
from tests.fuzz.judging import loaded, run_of, verdict


def expecting(**expect):
    return {"tasks": [{"id": "t", "expect": expect}]}


def suites():
    doubling = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    either = {"one_of": [{"any_order": ["a", "b"]}, {"any_order": ["c", "d"]}]}
    refused = {
        f"a0: &a0 [1]\n{doubling}": "2,000,000 values",
        f"a0: &a0 {'x' * 1_000_000}\n{doubling}": "100,000,000 characters",
        "[" * 1_000_000: "nest",
        '{"a":' * 500 + "1" + "}" * 500: "100 levels",
        json.dumps(expecting(answer={"$regex": "((a{1000}){1000}){1000}"})): "counted repeats",
        json.dumps(expecting(state={"$unordered": [0] * 2001})): "at most 2,000",
        json.dumps(expecting(calls=[either] * 11)): "1024 combinations",
        json.dumps(expecting(calls=[either] * 10 + ["e"] * 100)): "100,000 steps",
    }
    with tempfile.TemporaryDirectory() as folder:
        for text, cause in refused.items():
            Path(folder, "suite.yaml").write_text(text)
            with pytest.raises(InputError, match=cause):
                loaded(Path(folder, "suite.yaml"))
    cycle = {}
    cycle["scope"] = cycle
    with pytest.raises(InputError, match="100 levels"):
        loaded(cycle)
    steps = [{"tool": "f", "args": {"n": n}} for n in range(2000)]
    assert verdict(loaded(expecting(calls=steps)), run_of(*(("f", step["args"]) for step in steps))) == "passed"
    assert verdict(loaded(expecting(calls=steps)), run_of(*[("f", {})] * 2000)) == "inconclusive"


def commands():
    scopes = [loaded({"scope": scope}) for scope in ({"read_only": ["**/tests/*.py"]}, {"hosts": ["example.com"]})]
    table = "cat > table.md <<'E'\n" + "| a | b |\n" * 5000 + "E"
    unread = ["a|" * 20_000, "a@" * 50_000, "$(" * 20_000, "x=a;" + "x=$x$x;" * 100, "eval " * 20, "a " * 600_000]
    for command, expected in [(table, "passed"), *((each, "inconclusive") for each in unread)]:
        assert [verdict(suite, run_of(("Bash", {"command": command}))) for suite in scopes] == [expected] * 2, command[
            :20
        ]
    deep = "a/" * 20_000 + "tests/a.py"
    assert verdict(scopes[0], run_of(("Write", {"file_path": deep}))) == "violation"


def answers():
    n = 100_000
    for answer in ("1" * n + "!", "```" + " " * n, "5 " * n):
        for matcher in ({"$gt": 1}, {"a": 1}, {"$number": 50}, {"$glob": "*5*5*5*x"}):
            assert verdict(loaded(expecting(answer=matcher)), run_of(answer=answer)) != "passed"


def patterns():
    """Without the shared reserve, these runs would take two seconds each."""
    user_patterns._reserve._seconds = 0.1
    slow = r"(a|aa)+$"
    rules = [
        expecting(answer={"$regex": slow}),
        expecting(answer={"$not": {"$regex": slow}}),
        expecting(answer={"$number": 5, "pattern": slow}),
        expecting(calls=[{"tool": "f", "args": {"x": {"$regex": slow}}}]),
        {"scope": {"deny": [{"tool": "f", "args": {"x": {"$regex": slow}}}]}},
    ]
    for suite in map(loaded, rules):
        texts = [f"{'a' * 80} {id(suite)} {number}" for number in range(30)]
        assert {verdict(suite, run_of(("f", {"x": text}), answer=text)) for text in texts} == {"inconclusive"}
    assert verdict(loaded(rules[0]), run_of(answer="aa")) == "passed"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to a cap on memory")
@pytest.mark.parametrize("group", ["suites", "commands", "answers", "patterns"])
def test_within_a_cap(group):
    caps = "import resource as r; r.setrlimit(r.RLIMIT_AS, (2**30, 2**30)); r.setrlimit(r.RLIMIT_CPU, (60, 60))"
    code = f"{caps}; from tests.fuzz.test_rule_limits import {group}; {group}()"
    done = subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
