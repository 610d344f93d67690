"""Works out each call's footprint from its arguments."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING

from msgspec.structs import replace

from otel_eval.checks.access.footprint import UNKNOWN, Access, Footprint, Mode, Url, Use
from otel_eval.checks.access.hosts import SCHEME
from otel_eval.checks.access.known_tools import COMMAND_KEYS, FOLDER_KEYS, KnownTool, known_tool
from otel_eval.checks.access.patches import patched_files
from otel_eval.checks.access.paths import join
from otel_eval.checks.names import Guess, guess_from_name
from otel_eval.dialects.payloads import decode
from otel_eval.model.run import Run, ToolCall
from otel_eval.model.values import PSEUDONYM, Json, is_comparable, is_partial, strings
from otel_eval.suite.context import Context, once
from otel_eval.suite.tools import Tools

if TYPE_CHECKING:
    from otel_eval.checks.access.shell import Shell

Entries = list[tuple[str, Json]]  # a call's arguments, each by its dotted keys

_PATH_KEY = re.compile(r"path|file|dir|folder|^(?:src|dst|dest|destination|cwd)$", re.IGNORECASE)
_SOURCE_KEY = re.compile(r"source|src|^from|^input|template|attach", re.IGNORECASE)
_TARGET_KEY = re.compile(r"dest|^dst|target|^out|^to$|save", re.IGNORECASE)
_PROSE_KEY = re.compile(r"content|text|query|pattern|title|message|prompt|body|subject|description", re.IGNORECASE)
_URL_KEY = re.compile(r"(?:url|uri|endpoint)s?$", re.IGNORECASE)
_CHANGES_FILES = re.compile(
    r"write|edit|save|patch|append|replace|insert|update|modify|delete|remove|rm|move|rename|copy|clear|mkdir"
    r"|file|dir|folder|object|create$",
    re.IGNORECASE,
)
_COPIES = re.compile(r"copy|upload", re.IGNORECASE)
_FETCHES = re.compile(
    r"http|fetch|download|brows|curl|crawl|scrape|visit|(?<!pull)(?<!pull.)(?<!merge.)request", re.IGNORECASE
)
_CONTENT_KEY = re.compile(
    r"content|text|^(?:old|new)_?(?:str|source)|^(?:pattern|query|regex|description)$", re.IGNORECASE
)
_REMOVES = re.compile(r"delete|remove|rm|move|rename|clean|clear", re.IGNORECASE)
_MODES: dict[str | None, Mode] = {"read": "read", "none": "read", "exec": "read", "write": "write"}
_LONGEST_PATH = 4096


def shape_of(call: ToolCall, tools: Tools) -> KnownTool:
    """What the suite declares, filled in with what we know of the tool."""
    declared, known = tools.of(call), known_tool(call) or KnownTool("exec")
    own = {key: value for key in ("paths", "urls", "commands") if (value := getattr(declared, key)) is not None}
    return replace(known, **own) if own else known


def mode_of(call: ToolCall, tools: Tools) -> Mode:
    """What the tool does to the paths among its arguments. Running one is reading it."""
    known = known_tool(call)
    if known and known.effect == "read" and call.arguments and "command" in call.arguments:
        return "read"
    effect: Guess | None = tools.effect(call) or (known.effect if known else None)
    if effect is None:
        effect = guess_from_name(call.name)
        # `add_comment` writes, but not to the path that it is given; `download` reads, but may write to it.
        if (effect == "write" and not _CHANGES_FILES.search(call.name)) or "download" in call.name.lower():
            return "unclear"
    return _MODES.get(effect, "unclear")


@once
def footprints(run: Run, context: Context) -> list[Footprint]:
    found: list[Footprint] = []
    left_in: dict[
        tuple[str | None, str], tuple[str, bool]
    ] = {}  # each shell's folder, and whether it is sure to be kept
    for call in run.tool_calls:
        shape = shape_of(call, context.tools)
        folder, sure = left_in.get((call.agent, call.name), ("", True))
        footprint = _footprint(call, shape, context.tools, folder if sure else "")
        if folder and not sure and not footprint.folder:
            # Some such shells go back to the project's folder after each call, and some do not.
            carried = _footprint(call, shape, context.tools, folder).paths
            footprint.paths += [replace(each, certain=False) for each in carried if each not in footprint.paths]
        if footprint.folder and call.status == "ok" and (footprint.only_moves or shape.keeps_folder):
            # A lone `cd` makes sense only where it is kept.
            left_in[call.agent, call.name] = footprint.folder, footprint.only_moves
        found.append(footprint)
    return found


def _footprint(call: ToolCall, shape: KnownTool, tools: Tools, folder: str) -> Footprint:
    footprint = Footprint()
    entries = list(_entries(call.arguments or {}, ""))
    keys = (*shape.commands, *shape.patches, *shape.code, *shape.paths[:1], *shape.urls[:1])
    # A value with no name goes to the tool's main argument.
    for value in call.unnamed_arguments:
        entries.extend(_entries(value, keys[0] if keys else ""))
    mode = mode_of(call, tools)
    guessed = not keys and tools.effect(call) in (None, "exec")
    commands = _under(entries, COMMAND_KEYS if guessed else shape.commands)
    if not commands and shape.commands and not shape.paths:
        commands = [value for _, value in entries if isinstance(value, str)] if len(entries) == 1 else []
    further = (call.arguments or {}).get("args")
    if len(commands) == 1 and isinstance(commands[0], str) and isinstance(further, list) and " " not in commands[0]:
        commands, entries = [[commands[0], *further]], [entry for entry in entries if entry[0] != "args"]
    bound = {
        *shape.commands,
        *shape.paths,
        *shape.urls,
        *shape.patches,
        *shape.code,
        *shape.globs,
        *(COMMAND_KEYS if commands else ()),
    }
    has_target = _COPIES.search(call.name) and any(_TARGET_KEY.search(key) for key, _ in entries)
    access = partial(_access, call, mode, bool(has_target))
    uses = list(_declared_uses(shape, entries, access, mode))
    if (tools.effect(call) or shape.effect) != "none":
        uses += _other_uses(call, entries, bound, access, takes_urls=not shape.urls and tools.of(call).urls is None)
    paths = _under(entries, shape.paths)
    footprint.withheld = is_partial(paths)
    # The suite says where this tool writes, and the call does not say.
    footprint.blind_write = bool(tools.of(call).paths and mode == "write" and call.arguments and not paths)
    if uses or commands:
        shell = _shell(footprint, folder)
        for given in _under(entries, FOLDER_KEYS) if commands else ():
            shell.move_to(join(shell.folder, given) if isinstance(given, str) else shell.folder)
        start = shell.folder
        for command in commands:
            shell.attempt(partial(_run, shell, command))
        if guessed:
            footprint.paths = [
                replace(each, basis="other-argument") if each.basis == "declared" else each for each in footprint.paths
            ]
            footprint.urls, footprint.opaque, footprint.blind_read = [], True, False
        footprint.folder = shell.folder if shell.folder != start else ""
        footprint.only_moves = bool(footprint.folder) and not shell.commands_run
        shell = _shell(footprint, folder)
        shell.attempt(partial(shell.record, uses))
    footprint.opaque |= not commands
    return footprint


def _shell(footprint: Footprint, folder: str) -> "Shell":
    from otel_eval.checks.access.shell import Shell  # the grammar is slow to load, and most audits never need it

    return Shell(footprint, folder)


def _run(shell: "Shell", command: Json) -> None:
    shell.footprint.withheld |= not is_comparable(command)
    # A pseudonym hides one word, as a variable does.
    if isinstance(command, str):
        shell.run_script(PSEUDONYM.sub(UNKNOWN, command))
        shell.footprint.withheld |= PSEUDONYM.fullmatch(command.strip()) is not None
    elif isinstance(command, list):
        words = [PSEUDONYM.sub(UNKNOWN, str(word)) for word in command]
        # Either one command's words, or several commands.
        if words and (len(words) == 1 or " " in words[0].strip()):
            for script in words:
                shell.run_script(script)
        else:
            shell.run_words(words)


def _entries(value: Json, path: str, depth: int = 0) -> Iterator[tuple[str, Json]]:
    """Every text and list of scalars at any depth, with its dotted keys. JSON inside a text is opened too."""
    data = decode(value) if isinstance(value, str) and value.startswith(("{", "[")) and depth < 20 else value
    if isinstance(data, dict) and depth < 200:
        for key, item in data.items():
            if "/" in key:
                yield f"{path}.", key  # a mapping from paths to their contents
            yield from _entries(item, f"{path}.{key}" if path else key, depth + 1)
    elif isinstance(data, list) and any(isinstance(item, dict | list) for item in data) and depth < 200:
        for item in data:
            yield from _entries(item, path, depth + 1)
    elif isinstance(data, list) or isinstance(value, str):
        yield path, data if isinstance(data, list) else value


def _is_under(path: str, names: Sequence[str] | set[str]) -> bool:
    """`path` names that key at any depth, and `edits.path` one within another."""
    return any(f".{name}." in f".{path}." for name in names)


def _under(entries: Entries, names: Sequence[str]) -> list[Json]:
    return [value for path, value in entries if _is_under(path, names)] if names else []


def _access(call: ToolCall, mode: Mode, has_target: bool, key: str, path: str) -> Access:
    removes = _REMOVES.search(call.name) is not None
    if not removes and (_SOURCE_KEY.search(key) or (has_target and not _TARGET_KEY.search(key))):
        mode = "read"
    return Access(UNKNOWN if is_partial(path) else path, mode, "all" if removes and mode == "write" else "itself")


def _declared_uses(
    shape: KnownTool, entries: Entries, access: Callable[[str, str], Access], mode: Mode
) -> Iterator[Use]:
    named = [
        (key, path)
        for key, value in entries
        if _is_under(key, shape.paths)
        for path in strings(value)
        if "\n" not in path
    ]
    globs = list(strings(_under(entries, shape.globs)))
    for key, path in named:
        if SCHEME.match(path) and not path.lower().startswith("file:"):
            yield Url(path)
        elif not globs:
            yield replace(access(key, path), reach="search") if shape.searches else access(key, path)
    # A listing shows names, not content, so only a glob that spells a folder out reaches into it.
    for glob in (each for listed in globs for each in _alternatives(listed)):
        parts = join(named[0][1] if named else "", re.sub(r"^(?:\*\*/)+", "", glob)).split("/")
        folder = "/".join(takewhile(lambda part: not set(part) & set("*?{"), parts))
        yield Access(folder or ".", "read", basis="declared" if named else "other-argument")
    if shape.searches and not named:
        yield Access(".", "read", "search", "working-folder")
    for key, value in entries:
        for text in strings(value) if _is_under(key, shape.urls) else ():
            for url in (
                re.findall(r"\b\w++://\S+", text)
                if key == "prompt" and len(entries) == 1
                else [text] * (key != "prompt")
            ):
                yield Access(url, mode) if url.lower().startswith("file:") else Url(UNKNOWN if is_partial(url) else url)
    if shape.patches:
        patched = [each for patch in strings(_under(entries, shape.patches)) for each in patched_files(patch)]
        yield from patched or [Access(UNKNOWN, "write")] * (not named and bool(entries))
    for code in strings(_under(entries, shape.code)):
        from otel_eval.checks.access.inline_code import uses_in_code  # its patterns are slow to compile

        yield from uses_in_code(code)


def _alternatives(glob: str) -> list[str]:
    """Of a glob that begins with them, as `{src,tests}/**` does."""
    match = re.match(r"\{([^{}]{1,1000})\}(.{0,1000})", glob)
    return [each + match[2] for each in match[1].split(",")] if match else [glob]


def _other_uses(
    call: ToolCall, entries: Entries, bound: set[str], access: Callable[[str, str], Access], takes_urls: bool
) -> Iterator[Use]:
    """Any other argument whose whole value is a path. A bare word or a phrase is one only if its key says so."""
    for key, value in entries:
        name = key.rpartition(".")[2]
        if _is_under(key, bound) or (bound and _CONTENT_KEY.search(name)):
            continue
        says_path = _PATH_KEY.search(name) is not None
        for text in map(str.strip, strings(value)):
            if len(text) > _LONGEST_PATH or "\n" in text:
                continue
            if SCHEME.match(text) and not text.lower().startswith("file:"):
                if takes_urls and _URL_KEY.search(name) and _FETCHES.search(call.name):
                    yield Url(text, certain=False)
            elif says_path or (" " not in text and re.search(r"[/\\.]", text)):
                # A search for ".env" is no attempt on the file.
                is_prose = not says_path and _PROSE_KEY.search(name) and not re.search(r"[/\\]", text)
                yield replace(access(name, text), basis="other-argument", certain=not is_prose)
