"""The files that a patch changes."""

import re

from otel_eval.checks.access.footprint import Access

_ENVELOPE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*\S)", re.MULTILINE)
_UNIFIED = re.compile(r"^--- \"?([^\t\n\"]++).*+\n\+\+\+ \"?([^\t\n\"]+)", re.MULTILINE)
_GIT = re.compile(r"^diff --git a/(\S+) b/(\S+)", re.MULTILINE)


def patched_files(patch: str) -> list[Access]:
    """From the format of Codex's apply_patch, or from a unified diff."""
    paths = [path.strip() for path in _ENVELOPE.findall(patch)]
    if not paths:
        paths = [re.sub(r"^[ab]/", "", path.strip()) for pair in _UNIFIED.findall(patch) for path in pair]
        paths += [path for pair in _GIT.findall(patch) for path in pair]
    return [Access(path, "write") for path in dict.fromkeys(paths) if path != "/dev/null"]
