"""Runs a command with all that it starts, and ends them together."""

import contextlib
import errno
import io
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

import psutil

from otel_eval.model.errors import InputError
from otel_eval.runner.descendants import Descendants

Echo = Callable[[bytes], None]

_GRACE_SECONDS = 2.0
_POLL_SECONDS = 0.01
_TAIL_BYTES = 4096
_STANDARD_ERROR = 2


class Interrupted(Exception):
    """The whole session is being stopped, so this trial has no result."""


class Output:
    """Drains a pipe, if there is one, and keeps its last `limit` bytes."""

    def __init__(self, pipe: IO[bytes] | None, limit: int, echo: Echo | None) -> None:
        self._kept = bytearray()
        self.is_cut = False
        self._reader = threading.Thread(target=self._drain, args=(pipe, limit, echo), daemon=True)
        self._reader.start()

    def _drain(self, pipe: io.BufferedReader | None, limit: int, echo: Echo | None) -> None:
        if pipe is None:
            return
        with pipe:
            while chunk := pipe.read1():
                self._kept += chunk
                if len(self._kept) > limit:
                    self.is_cut = True
                    del self._kept[:-limit]
                if echo:
                    echo(chunk)

    def read(self) -> bytes:
        self._reader.join(_GRACE_SECONDS)  # a daemon may hold the pipe open for ever
        return bytes(self._kept)

    def lines(self) -> list[str]:
        return [line for line in self.read().decode(errors="replace").splitlines() if line.strip()]


class Process:
    """As a context manager, it ends whatever is left of the command.

    That is its process group; with `whole_tree`, also the descendants that have left the group.
    """

    def __init__(
        self,
        words: Sequence[str],
        folder: Path,
        variables: Mapping[str, str],
        *,
        echo: Echo | None = None,
        interactive: bool = False,
        whole_tree: bool = False,
        keep: int = _TAIL_BYTES,
    ) -> None:
        # Standard output is the report's, so both of an interactive command's streams go to our standard error.
        output = _STANDARD_ERROR if interactive and os.isatty(_STANDARD_ERROR) else subprocess.PIPE
        # On Windows a pipe gets the ANSI code page, in which a Python agent would crash on printing an emoji.
        encoding = {"PYTHONIOENCODING": "utf-8:surrogateescape"} if output == subprocess.PIPE else {}
        try:
            self._process = subprocess.Popen(
                [shutil.which(words[0]) or words[0], *words[1:]] if os.name == "nt" else words,  # for `npx.cmd`
                cwd=folder,
                env={**encoding, **variables, "PWD": str(folder)},
                stdin=None if interactive else subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except (OSError, ValueError) as error:
            raise InputError(f"cannot start {words[0]}: {_cause(error, words[0], variables)}") from None
        self.stdout = Output(self._process.stdout, keep, echo)
        self.stderr = Output(self._process.stderr, _TAIL_BYTES, echo)
        self._descendants = Descendants(self._process.pid)
        self._whole_tree = whole_tree
        self._is_gone = False

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *exception: object) -> None:
        self.end()

    def wait(self, timeout: float | None, stopping: threading.Event) -> str | None:
        """How it failed, in words that follow its name; None if it exited with status 0."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while (status := self._process.poll()) is None:
            if self._whole_tree:
                self._descendants.look_if_due()
            if stopping.wait(_POLL_SECONDS):
                raise Interrupted
            if time.monotonic() > deadline:
                self.end()
                return f"timed out after {timeout:g} s"
        self._has_members()  # notes an empty group at once, before its number can be another's
        if status == 0:
            return None
        self.end()
        how = f"exited with status {status}" if status > 0 else f"was killed by {_signal_name(-status)}"
        return f"{how}: {last[-1].strip()}" if (last := self.stderr.lines()) else how

    def end(self) -> None:
        """Gently first: on SIGINT, Python ends its open spans and exports them; on SIGTERM it does not."""
        if self._whole_tree and self._process.poll() is None:
            self._descendants.look()
        if sys.platform == "win32":
            if self._process.poll() is None:
                with contextlib.suppress(OSError):
                    self._process.send_signal(signal.CTRL_BREAK_EVENT)
                if not self._empties_within(_GRACE_SECONDS):
                    subprocess.run(["taskkill", "/T", "/F", "/PID", str(self._process.pid)], capture_output=True)
            self._signal_strays(signal.SIGTERM)
        else:
            # What the command leaves behind may be exporting its last spans.
            patience = 0 if self._process.poll() is None else _GRACE_SECONDS / 4
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
                if self._empties_within(patience):
                    break
                if self._has_members():
                    with contextlib.suppress(OSError):
                        os.killpg(self._process.pid, number)
                self._signal_strays(number)
                patience = _GRACE_SECONDS
        self._process.wait()
        self._is_gone = True

    def _signal_strays(self, number: int) -> None:
        """Not the group's members: a second SIGINT would cut their last export short."""
        for process in self._descendants.alive():
            with contextlib.suppress(psutil.Error, OSError):
                if sys.platform == "win32" or os.getpgid(process.pid) != self._process.pid:
                    process.send_signal(number)

    def _empties_within(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while self._has_members() or self._descendants.alive():
            if time.monotonic() >= deadline:
                return False
            time.sleep(_POLL_SECONDS)
        return True

    def _has_members(self) -> bool:
        if self._process.poll() is None:
            return True
        if sys.platform == "win32" or self._is_gone:
            return False
        try:
            os.killpg(self._process.pid, 0)
        except OSError:
            self._is_gone = True
        return not self._is_gone


def _cause(error: Exception, program: str, variables: Mapping[str, str]) -> str:
    if getattr(error, "errno", None) == errno.E2BIG:
        longest = max(variables, key=lambda name: len(variables[name]))
        return f"its variables are too long for this system; {longest} has {len(variables[longest]):,} characters"
    if isinstance(error, FileNotFoundError) and " " in program:
        return "no such program. No shell is used, so give each word of the command by itself"
    if program.endswith(".py") and os.path.isfile(program):  # noqa: PTH113
        return f"name its interpreter too, as in `-- python {program}`"
    return getattr(error, "strerror", None) or str(error)


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
