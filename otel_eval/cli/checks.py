"""`otel-eval checks`."""

from typing import Annotated

import typer

from otel_eval.cli.output import say


def checks(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Just this check, such as loop.")] = None,
) -> None:
    """Explain each check, and what to do about its findings."""
    from otel_eval.report.manual import manual

    say(manual(name).removesuffix("\n"))
