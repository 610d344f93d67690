"""Parses shell code, unless that would take the parser long or more memory than there is."""

import re
from functools import cache
from itertools import count, islice

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_LONGEST = 1_000_000
_ALWAYS_QUICK = 1000
_MOST_PIPES = 1000  # the parser's memory grows with the square of a pipeline's length
_PIECE = 256
_MOST_PIECES = 100_000
_QUOTED = ("heredoc_body", "heredoc_content", "raw_string", "string_content")
_DOCUMENT_THEN_FILES = re.compile(
    r"""((?<!<)<<-? ?['"]?\w{1,100}+['"]?)((?: {1,4}[\d&]?>[>&]? ?[\w./-]{1,200}+){1,4}+)(?= {0,4}\|)"""
)


class TooLarge(Exception):
    """The command is past one of the reader's limits."""


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


def parse_script(code: str) -> Node:
    if len(code) > _LONGEST:
        raise TooLarge
    root = _parse(code)
    # The grammar fails on `<<EOF 2>&1 | tail`, but not on `2>&1 <<EOF | tail`, which means the same.
    if root.has_error and (reordered := _DOCUMENT_THEN_FILES.sub(r"\2 \1", code)) != code:
        return _parse(reordered)
    return root


def _parse(code: str) -> Node:
    raw = code.encode(errors="replace")
    if len(raw) > _ALWAYS_QUICK:
        _rehearse(raw)
    return Parser(_language()).parse(raw).root_node


def _rehearse(raw: bytes) -> None:
    """Parses it without its pipes, and piece by piece, so that a parser that keeps going back can be stopped."""
    harmless, pieces = raw.replace(b"|", b";"), count()
    tree = Parser(_language()).parse(lambda at, _: harmless[at : at + _PIECE] if next(pieces) < _MOST_PIECES else b"")
    places = (tree.root_node.descendant_for_byte_range(*pipe.span()) for pipe in re.finditer(rb"\|", raw))
    pipes = (place for place in places if place is None or place.type not in _QUOTED)
    if next(pieces) > _MOST_PIECES or list(islice(pipes, _MOST_PIPES, _MOST_PIPES + 1)):
        raise TooLarge


def source(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
