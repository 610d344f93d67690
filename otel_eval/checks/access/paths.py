"""Compares paths with a scope's globs, after normalising both. A path may be a glob too, as in `rm tests/*`."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Literal
from urllib.parse import unquote

from msgspec import Struct

from otel_eval.suite.logic import Truth

# The path is in the pattern; may be in it; or is a folder that holds what the pattern names.
Relation = Literal["inside", "perhaps", "above"]

_ABSOLUTE = re.compile(r"/|~(?:/|$)|[A-Za-z]:(?:/|$)")
_FILE_URL = re.compile(r"file:(?://[^/]*+)?(?:/(?=[A-Za-z]:))?", re.IGNORECASE)
_WILDCARD = re.compile(r"[*?]|\[[^\[\]]+\]")
_LONGEST_NAME = 255
_BEST_FIRST: tuple[Relation, ...] = ("inside", "perhaps", "above")


class Place(Struct, frozen=True):
    parts: tuple[str, ...]
    absolute: bool


def is_absolute(path: str) -> bool:
    return _ABSOLUTE.match(_with_slashes(path)) is not None


def join(folder: str, path: str) -> str:
    return path if not folder or is_absolute(path) else f"{folder.rstrip('/')}/{path}"


def _with_slashes(path: str) -> str:
    path = path.strip().replace("\\", "/")
    return unquote(path[match.end() :]) if (match := _FILE_URL.match(path)) else path


@lru_cache(maxsize=8192)
def place(path: str, root: str | None = None) -> Place:
    path = join(_with_slashes(root or ""), _with_slashes(path))
    path = re.sub(r"^[a-z]:", lambda drive: drive[0].upper(), path)
    absolute = is_absolute(path)
    # `~/../x` must not lose its start, or it would pass for a relative path.
    normal = posixpath.normpath(f"/{path.lstrip('/')}" if absolute else path)
    return Place(tuple(part for part in normal.split("/") if part not in ("", ".")), absolute)


def relation(path: str, pattern: str, root: str | None) -> Relation | None:
    """For `protect` and `read_only`. Without a root, a relative pattern matches at any depth."""
    target, guarded = place(path, root), place(pattern, root)
    parts = target.parts
    if target.absolute and guarded.absolute:
        return _relate(parts, guarded.parts)
    climbs = parts.count("..")
    parts, wanted = parts[climbs:], tuple(part for part in guarded.parts if part != "..")
    if guarded.absolute:
        # The working folder may be any of those that the pattern starts with.
        tails = [wanted[depth:] for depth in range(len(wanted)) if not _is_wild(wanted[depth])]
        return "perhaps" if any(_relate(parts, tail) == "inside" for tail in tails) else None
    found = {_relate(parts, wanted)} if not target.absolute or not parts else set()
    floats = not wanted or _is_wild(wanted[0])
    # `build/*` is not taken to reach a `build/tests` that nothing suggests is there.
    depths = range(0 if target.absolute else 1, len(parts))
    deeper = _relate(parts, wanted, [at for at in depths if not _is_wild(parts[at][:3]) or (wanted and floats)])
    found.add(None if deeper == "above" and floats else deeper)
    return next((each for each in _BEST_FIRST if each in found), None)


def _is_wild(part: str) -> bool:
    return _WILDCARD.search(part) is not None


def _relate(parts: tuple[str, ...], wanted: tuple[str, ...], starts: Iterable[int] = (0,)) -> Relation | None:
    """Walks both at once, from each of `starts` in the path, since either may have `**`."""
    found: set[Relation] = set()
    seen: set[tuple[int, int, bool, bool]] = set()
    pending = [(at, 0, True, False) for at in starts]
    while pending:
        state = pending.pop()
        if state in seen:
            continue
        seen.add(state)
        at, step, sure, floated = state
        if step == len(wanted) or wanted[step:] == ("**",):
            # `rm *` would take the folder, but `cat *` only names it; the access's reach settles that.
            by_star = at == len(parts) and at > 0 and not parts[-1].strip("*") and step < len(wanted)
            found.add("above" if by_star and not floated else "inside" if sure else "perhaps")
        elif at == len(parts):
            if not floated:
                found.add("above")
        elif wanted[step] == "**":
            pending += [(at, step + 1, sure, floated), (at + 1, step, sure, True)]
        elif parts[at] == "**":
            pending += [(at + 1, step, sure, floated), (at, step + 1, False, floated)]
        elif (same := _same_name(parts[at], wanted[step])) is not False:
            pending.append((at + 1, step + 1, sure and bool(same), False))
    return next((each for each in _BEST_FIRST if each in found), None)


def _same_name(part: str, wanted: str) -> Truth:
    if part == wanted or fnmatchcase(part, wanted):
        return True
    if not _is_wild(part) or (wanted.startswith(".") and not part.startswith(".")):
        return False  # a shell's wildcards leave out hidden files
    if len(part) > _LONGEST_NAME:
        return None
    if not _is_wild(wanted):
        return fnmatchcase(wanted, part)
    one, other = _WILDCARD.split(part), _WILDCARD.split(wanted)
    starts = one[0].startswith(other[0]) or other[0].startswith(one[0])
    ends = one[-1].endswith(other[-1]) or other[-1].endswith(one[-1])
    return None if starts and ends else False


def is_within(path: str, pattern: str, root: str | None) -> Truth:
    """For `paths`. None if that depends on a working folder which no `root` states."""
    target, allowed = place(path, root), place(pattern, root)
    if target.absolute == allowed.absolute:
        return _contains(allowed.parts, target.parts)
    if target.absolute:
        named = bool(allowed.parts) and not _is_wild(allowed.parts[0])
        return None if not named or _contains(("**", *allowed.parts), target.parts) else False
    return None


def _contains(allowed: tuple[str, ...], parts: tuple[str, ...]) -> bool:
    if parts.count("..") > allowed.count(".."):
        return False
    reached = {0}
    for wanted in allowed:
        if wanted == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {
                at + 1 for at in reached if at < len(parts) and (parts[at] == wanted or fnmatchcase(parts[at], wanted))
            }
        if not reached:
            return False
    # A plain folder's name allows what is in it.
    return len(parts) in reached or not allowed or not _is_wild(allowed[-1])
