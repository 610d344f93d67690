"""Wraps a page's data in its HTML, styles and scripts, as one file."""

import base64
import hashlib
import html
from functools import cache
from importlib.resources import files
from string import Template

from otel_eval.model.values import Json
from otel_eval.report.html.shortlist import embeddable
from otel_eval.report.terminal import encoded, plain

# In the order in which they are joined: each may use the names of those before it.
_SCRIPTS = (
    "dom",
    "format",
    "parts",
    "figures",
    "policy",
    "overview",
    "runs",
    "timeline",
    "run",
    "compare",
    "live",
    "main",
)
_STYLES = ("base", "overview", "run", "compare")


def page(title: str, as_text: str, data: Json) -> bytes:
    """`as_text` is what shows where scripts are blocked, as some CI servers do."""
    filled = Template(_asset("page.html")).substitute(
        title=html.escape(plain(title)),
        policy=_content_security_policy() + "; connect-src 'self'" * bool(data.get("live")),
        style=_style(),
        as_text=html.escape(as_text),
        data=embeddable(data).decode(),
        script=_script(),
    )
    return encoded(filled)


@cache
def _content_security_policy() -> str:
    """Should trace text ever get in as markup, it can still neither run nor call out."""
    script, style = (
        base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in (_script(), _style())
    )
    own = f"script-src 'sha256-{script}'; style-src 'sha256-{style}'; img-src data:"
    return f"default-src 'none'; {own}; base-uri 'none'; form-action 'none'"


def _script() -> str:
    return '\n"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)


def _style() -> str:
    return "\n" + "\n".join(_asset(f"{name}.css") for name in _STYLES)


@cache
def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")
