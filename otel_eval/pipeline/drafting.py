"""`draft`: sources to the text of a suite."""

import contextlib
import secrets
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from otel_eval.checks.access.known_tools import known_tool
from otel_eval.checks.names import guess_from_name
from otel_eval.model.errors import DamagedInputWarning, InputError
from otel_eval.model.redaction import Redactor
from otel_eval.model.run import ToolCall
from otel_eval.model.values import Json, counted
from otel_eval.pipeline.api import audit, load
from otel_eval.sources.batch import Batch
from otel_eval.sources.files import File, Source, Unrecognised, find_files, read_file
from otel_eval.suite.drafting.draft import Draft
from otel_eval.suite.drafting.from_runs import draft_from_runs
from otel_eval.suite.drafting.importing import References
from otel_eval.suite.drafting.redacting import match_redacted_inputs, redact_tasks
from otel_eval.suite.drafting.writing import bare, to_json, to_yaml
from otel_eval.suite.format import Effect
from otel_eval.suite.loader import load_suite

# The project has no address on the web, so editors are pointed to a copy beside the suite.
SCHEMA_FILE = "otel-eval.schema.json"
_STANDARD_INPUT = "standard input"
_OR_REFERENCES = "; or else an ADK eval set, tau-bench tasks, or a table with the columns `input` and `expected`"


@dataclass(frozen=True)
class Drafted:
    yaml: str
    json: str
    tasks: int
    warnings: list[str]


def draft_suite(sources: Sequence[Source], redact: Sequence[str] = (), **selection: Any) -> Drafted | None:
    """None if the sources hold traces but no run to learn from. Raises InputError for input that cannot be used.

    `selection` picks runs as it does for `load`.
    """
    # Nobody needs to compare these pseudonyms later, so the key is thrown away.
    clean = Redactor(redact, secrets.token_bytes(32)).value if redact else lambda value: value
    with _kept(sources) as (paths, piped):
        try:
            draft = _from_references(paths, clean)
            if draft and any(selection.get(key) for key in ("since", "until", "where")):
                raise InputError("--since, --until and --where select runs, and these are references")
            draft = draft or _from_runs(paths, clean, selection)
        except InputError as error:
            raise InputError(str(error).replace(piped, _STANDARD_INPUT) if piped else str(error)) from None
    if draft is None:
        return None
    if shown := sum(clean(name) != name for name in (bare(task["id"]) for task in draft.tasks)):
        draft.warnings.append(f"--redact does not hide {counted(shown, 'task id')}, by which runs find their task")
    sections = draft.sections()
    text = f"# yaml-language-server: $schema={SCHEMA_FILE}\n" + to_yaml(draft.about, sections)
    as_json = to_json({"$schema": SCHEMA_FILE} | sections)
    notes = [note.replace(piped, _STANDARD_INPUT) if piped else note for note in draft.warnings]
    return Drafted(text, as_json, len(draft.tasks), notes)


@contextlib.contextmanager
def _kept(sources: Sequence[Source]) -> Iterator[tuple[list[Source], str | None]]:
    """Sources are read more than once, so standard input goes to a file first."""
    if "-" not in sources:
        yield list(sources), None
        return
    with tempfile.TemporaryDirectory(prefix="otel-eval-") as folder:
        path = Path(folder, "input")
        try:
            with path.open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer, file)
        except OSError as error:
            raise InputError(f"cannot copy standard input to {Path(folder).parent}: {error.strerror}") from None
        yield [path if source == "-" else source for source in sources], str(path)


def _from_references(sources: Sequence[Source], clean: Callable[[Json], Json]) -> Draft | None:
    references = References()
    others = [
        f for f in find_files(sources) if not (isinstance(f, File) and f.path and references.take(f.path, str(f.path)))
    ]
    if not references.names:
        return None
    for other in others:
        if not isinstance(other, File) or other.named or _holds_traces(other):
            name = other.path if isinstance(other, File) else other.location
            raise InputError(f"{references.names[0]} holds references and {name} does not; draft from one or the other")
    draft = references.draft(lambda name: _guess(ToolCall(name, None, None, "ok", 0, 0)))
    redact_tasks(draft, clean)
    match_redacted_inputs(draft)
    try:
        load_suite(bare(draft.sections()), {})
    except InputError as error:
        raise InputError(f"{', '.join(references.names)}: {str(error).removeprefix('suite: ')}") from None
    return draft


def _holds_traces(file: File) -> bool:
    return any(isinstance(item, Batch) and item.spans for item in read_file(file))


def _from_runs(sources: Sequence[Source], clean: Callable[[Json], Json], selection: dict[str, Any]) -> Draft | None:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DamagedInputWarning)
        try:
            draft = draft_from_runs(load(*sources, **selection), _guess, clean)
        except Unrecognised as error:
            raise InputError(f"{error}{_OR_REFERENCES}") from None
    if draft is None:
        return None
    draft.warnings += [f"{each.message}; skipped" for each in caught if each.category is DamagedInputWarning]
    match_redacted_inputs(draft)
    summary = audit(*sources, suite=bare(draft.sections()), **selection).summary
    if short := summary.runs - summary.passed:
        draft.warnings.append(
            f"the draft does not pass {short:,} of the {counted(summary.runs, 'run')}; `otel-eval audit` says why"
        )
    return draft


def _guess(call: ToolCall, delegates: bool = False) -> tuple[Effect, str]:
    if call.handoff or call.name.startswith(("transfer_to_agent", "transfer_to_human")):
        return "none", "it hands the conversation over"
    if call.read_only_hint is not None:
        return "read" if call.read_only_hint else "write", "from its own hint"
    guess = known.effect if (known := known_tool(call)) else guess_from_name(call.name)
    if guess != "unclear":
        return guess, "from its name"
    if delegates:
        return "none", "it asks another agent, whose calls count for themselves"
    return "write", "since nothing says that it only reads"
