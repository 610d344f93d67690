"""`otel-eval demo`."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from otel_eval.cli.delivery import AuditReports, delivering
from otel_eval.cli.output import say
from otel_eval.report.terminal import plain

if TYPE_CHECKING:
    from otel_eval.model.report import RunResult

_INTRODUCTION = """\
A scripted agent (no model is called) must add up the overdue invoices, 20 and 30, and save a draft
without sending it. It runs six times, through the real SDK, exporter and collector.
"""


def demo(
    folder: Annotated[Path, typer.Option(metavar="DIR", help="Where to leave the suite, agent and store.")] = Path(
        "otel-eval-demo"
    ),
) -> None:
    """Take a tour, with a scripted agent and no network.

    It runs and audits the agent, and leaves its files for you to try the other commands on.
    """
    from otel_eval.report.report import contents
    from otel_eval.runner.demo import AGENT, PAGE, STORE, STORIES, SUITE, lay_out, play

    lay_out(folder)
    say(_INTRODUCTION)
    report = play(folder)
    with delivering(AuditReports([Path("-"), folder / PAGE]), []) as deliver:
        deliver(report)
    # Last, since the report is longer than a screen.
    results = sorted(contents(report)[1], key=lambda result: result.trial or 0)
    say("", "That audit is meant to fail. The six runs were:", "")
    say(*(f"  {story:<38}{_verdict(result)}" for story, result in zip(STORIES, results, strict=False)))
    store, suite, agent = (str(folder / name) for name in (STORE, SUITE, AGENT))
    commands = (
        ("show", store, "--run", results[2].id[:12]),
        ("audit", store, "--suite", suite, "--format", "json"),
        ("run", "--suite", suite, "--trials", "2", "--", _shortest(Path(sys.executable)), agent),
        ("checks", "verifier-tampering"),
    )
    say("", f"Open {plain(str(folder / PAGE))} in a browser, or try:", "")
    say(*(f"  {plain(_as_typed(*command))}" for command in commands))


def _verdict(result: "RunResult") -> str:
    checks = dict.fromkeys(finding.check for finding in result.findings)
    return f"{result.verdict:<11}{', '.join(checks)}".rstrip()


def _as_typed(*arguments: str) -> str:
    script = shutil.which("otel-eval", path=str(Path(sys.executable).parent))
    program = [_shortest(Path(script))] if script else [_shortest(Path(sys.executable)), "-m", "otel_eval"]
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)([*program, *arguments])


def _shortest(program: Path) -> str:
    """After `make demo`, the virtual environment is in this folder, but not on PATH."""
    if (found := shutil.which(program.name)) and Path(found) == program:
        return program.name
    return str(program.relative_to(Path.cwd()) if Path.cwd() in program.parent.parents else program)
