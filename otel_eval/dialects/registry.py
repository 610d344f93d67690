"""Finds the dialects, so that adding one takes one file."""

import importlib
import pkgutil
from functools import cache
from typing import get_args

from otel_eval.dialects import coding, conventions
from otel_eval.dialects.dialect import Dialect, Layer


@cache
def built_in_dialects() -> tuple[Dialect, ...]:
    """In the order in which they are believed."""
    modules = [
        importlib.import_module(module.name)
        for package in (coding, conventions)
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    ]
    found: list[Dialect] = [module.DIALECT for module in modules if hasattr(module, "DIALECT")]
    return tuple(sorted(found, key=lambda dialect: (get_args(Layer).index(dialect.layer), dialect.name)))
