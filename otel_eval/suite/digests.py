"""Digests of the parts of a suite, by which two reports tell whether they judged the same thing.

Saved reports hold them, so a release must never change what they come to. Keys left at their default are left out.
"""

import hashlib
from collections.abc import Collection
from dataclasses import fields, is_dataclass
from functools import cache
from typing import TYPE_CHECKING

import msgspec

from otel_eval.model.values import Json, fingerprint, folded
from otel_eval.suite.code import UserFunction
from otel_eval.suite.format import SuiteFile, Task
from otel_eval.suite.matchers import Label, Matcher

if TYPE_CHECKING:
    from otel_eval.suite.loader import Suite

_NOT_EXPECTATIONS = ("id", "input", "tags", "holdout")
_RULES = ("tools", "scope", "budget", "checks", "waive", "metrics")
_DIGITS = 16


def suite_digest(file: SuiteFile, user_checks: Collection[UserFunction]) -> str:
    meaning = [_keys(file, but=("schema",)), sorted(check.digest for check in user_checks)]
    return f"sha256:{hashlib.sha256(fingerprint(meaning)).hexdigest()}"


def task_digest(task: Task) -> str:
    """Of what the task expects. Its name, tags and the wording of its input can change without changing that."""
    turns = [_keys(turn, but=("input",)) for turn in task.turns]
    return _digest([_keys(task, but=(*_NOT_EXPECTATIONS, "turns")), turns])


def rules_digest(suite: "Suite") -> str | None:
    """Of what judges every run, whatever its task. None if nothing does."""
    rules = {key: _meaning(value) for key in _RULES if (value := getattr(suite.file, key))}
    judge = suite.file.judge
    models = [judge.model, judge.embedding_model] if judge else []
    return _digest([rules, models, sorted(check.digest for check in suite.user_checks)]) if rules else None


def text_digest(text: str | None) -> str | None:
    """White space aside."""
    return None if text is None else _digest(" ".join(text.split()))


def _digest(value: Json) -> str:
    return hashlib.sha256(fingerprint(value)).hexdigest()[:_DIGITS]


@cache
def _defaults(kind: type[msgspec.Struct], but: tuple[str, ...]) -> list[tuple[str, Json]]:
    return [
        (field.name, field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory())
        for field in msgspec.structs.fields(kind)
        if field.name not in but
    ]


def _keys(section: msgspec.Struct, but: tuple[str, ...] = ()) -> dict[str, Json]:
    return {
        key: value if type(value) is str else _meaning(value)
        for key, default in _defaults(type(section), but)
        if (value := getattr(section, key)) is not default and value != default
    }


def _meaning(value: Json) -> Json:
    if isinstance(value, list | tuple):
        return [_meaning(item) for item in value]
    if isinstance(value, Matcher):
        return folded(value.text) if isinstance(value, Label) else value.source
    if isinstance(value, UserFunction):
        return [value.name.rpartition(":")[2], value.digest]
    if isinstance(value, msgspec.Struct):
        return _keys(value)
    if is_dataclass(value):
        return [_meaning(getattr(value, field.name)) for field in fields(value)]
    if isinstance(value, dict):
        return {key: _meaning(item) for key, item in value.items()}
    return value
