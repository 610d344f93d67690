"""The `otel-eval` command. Each command is a thin call of the Python API, imported late so that `--help` is quick."""

import gc
import sys

from otel_eval.cli.stopping import stopping_on_signals
from otel_eval.cli.streams import prepare_streams, settle_standard_output
from otel_eval.model.errors import InputError

_NO_VERDICT = 2


def main() -> None:
    gc.disable()  # until a command starts: loading modules makes no garbage worth looking for
    prepare_streams()
    try:
        with stopping_on_signals():
            from otel_eval.cli.app import app

            # On Windows it would expand globs and variables in every word, those of selectors and of the agent too.
            app(prog_name="otel-eval", windows_expand_args=False)
    except Exception as error:
        # Python's own status would be 1, which says that the agent failed.
        sys.stderr.write(_explained(error))
        sys.exit(_NO_VERDICT)
    finally:
        settle_standard_output()


def _explained(error: Exception) -> str:
    import traceback

    from otel_eval.report.terminal import plain

    if isinstance(error, InputError | OSError):
        return f"error: {plain(str(error))}\n"
    if isinstance(error, MemoryError):
        return "error: out of memory\n"
    lines = "".join(traceback.format_exception(error)).splitlines()
    return "".join(f"{plain(line)}\n" for line in (*lines, "error: this is a fault in otel-eval, not in your agent"))
