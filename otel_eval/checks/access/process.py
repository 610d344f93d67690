"""A shell's process: its working folder and its variables, and what the commands that it runs reach from there."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from otel_eval.checks.access.footprint import (
    SOME_FOLDER,
    START,
    UNKNOWN,
    Access,
    Command,
    Footprint,
    Opaque,
    Script,
    Unknowable,
    Url,
    Use,
)
from otel_eval.checks.access.paths import is_absolute, join
from otel_eval.checks.access.programs import ASSIGNMENT, output_of, program_name, uses_of, uses_of_variable
from otel_eval.checks.access.syntax import TooLarge

_NO_FILE = re.compile(r"-?|/dev/(?:null|stdin|stdout|stderr|tty|zero|u?random|fd/\d+)|NUL", re.IGNORECASE)
_SOCKET = re.compile(r"/dev/(?:tcp|udp)/([^/]+)/(\w+)")
# Only the file's name is in doubt, and not all of it: `run-$DATE.txt`.
_PARTLY_NAMED = re.compile(rf"[^{UNKNOWN}]++{UNKNOWN}.*|{UNKNOWN}\.\w+", re.DOTALL)
_USUAL = {"HOME": ["~"], "TMPDIR": ["/tmp"], "$": ["0"], "RANDOM": ["0"], "?": ["0"]}
_MOST_NESTING = 12
_MOST_FOLDERS = 8
_MOST_WORK = 10_000_000  # in characters read or made; a step of any other kind counts as `STEP` of them
STEP = 100


class State(Struct, frozen=True):
    folders: tuple[str, ...]  # more than one after a branch; the first is where it is if every command succeeds
    variables: dict[str, list[str]] = {}
    stack: tuple[tuple[str, ...], ...] = ()
    previous: tuple[str, ...] = (UNKNOWN,)


class Process(ABC):
    """Collects into a footprint. Past a limit, it raises TooLarge."""

    def __init__(self, footprint: Footprint, folder: str) -> None:
        self.footprint = footprint
        self.state = State((folder,))
        self.commands_run = 0
        # After a command that is taken to succeed unless `||` follows: the state if it has not.
        self.if_failed: State | None = None
        self._nesting = self._work = 0
        self._certain = True

    @property
    def folder(self) -> str:
        return self.state.folders[0]

    def move_to(self, folder: str) -> None:
        self.state = replace(self.state, folders=(folder,))

    def spend(self, characters: int) -> None:
        self._work += characters
        if self._work > _MOST_WORK:
            raise TooLarge

    def values_of(self, name: str) -> list[str] | None:
        if name in ("PWD", "OLDPWD") and name not in self.state.variables:
            folders = self.state.folders if name == "PWD" else self.state.previous
            return [
                each if is_absolute(each) or each.startswith(UNKNOWN) else f"{START}/{each}".rstrip("/")
                for each in folders
            ]
        return self.state.variables.get("@" if name == "*" else name, _USUAL.get(name))

    def assign(self, name: str, values: list[str]) -> None:
        self.spend(len(self.state.variables))
        self.state = replace(self.state, variables=self.state.variables | {name: values})
        self.record(use for value in values for use in uses_of_variable(name, value))

    def pass_arguments(self, words: Sequence[str]) -> None:
        for number, word in enumerate(words[:9], 1):
            self.assign(str(number), [word])
        self.assign("@", list(words))

    def merge(self, states: Iterable[State]) -> None:
        """It may be in any of these states too."""
        for other in states:
            if other is self.state:
                continue
            folders = tuple(dict.fromkeys((*self.state.folders, *other.folders)))
            variables = other.variables | self.state.variables
            for name in (name for name, values in other.variables.items() if variables[name] is not values):
                self.spend(len(variables[name]) + len(other.variables[name]))
                variables[name] = list(dict.fromkeys((*variables[name], *other.variables[name])))
            self.spend(len(variables) + len(folders))
            folders = folders if len(folders) <= _MOST_FOLDERS else (folders[0], UNKNOWN)
            self.state = replace(self.state, folders=folders, variables=variables)

    @contextmanager
    def apart(self) -> Iterator[None]:
        """For a process of its own, whose `cd` and assignments end with it."""
        state = self.state
        yield
        self.state, self.if_failed = state, None

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._nesting += 1
        if self._nesting > _MOST_NESTING:
            raise TooLarge
        yield
        self._nesting -= 1

    @abstractmethod
    def run_script(self, code: str) -> None:
        """Takes the grammar, which is the shell's part."""

    def run_words(self, words: Sequence[str], stdin: str | None = None) -> str:
        """Gives what the command prints."""
        self.spend(STEP + sum(map(len, words)) + len(words) + len(stdin or "") // 4)
        if settings := list(takewhile(ASSIGNMENT.match, words)):
            with self.apart():
                for name, _, value in (setting.partition("=") for setting in settings):
                    self.assign(name, [value])
                return self.run_words(words[len(settings) :], stdin)
        name, before = program_name(words[0]) if words else "", self.state
        operands = [word for word in words[1:] if word == "-" or not word.startswith("-")]
        if name in ("cd", "pushd", "popd", "set-location"):
            self._change_folder(name, operands)
        elif words:
            self.commands_run += 1
            self._set_variables(name, words, operands, stdin)
            self.record(uses_of(words, stdin), stdin)
        self.if_failed = before if self.state.folders != before.folders or name == "mkdir" else None
        if name == "pwd":
            return " ".join(self.values_of("PWD") or ())
        return output_of(words, stdin) if words else ""

    def _set_variables(self, name: str, words: Sequence[str], operands: list[str], stdin: str | None) -> None:
        if name == "read":
            for variable in operands:
                self.assign(variable, (len(operands) == 1 and (stdin or "").split()) or [UNKNOWN])
        elif name == "set" and "--" in words:
            self.pass_arguments(words[words.index("--") + 1 :])
        elif name == "shift":
            self.pass_arguments([*(self.values_of("@") or [])[1:], UNKNOWN])

    def record(self, uses: Iterable[Use], stdin: str | None = None) -> None:
        for use in uses:
            self.spend(STEP)
            match use:
                case Access():
                    self._access(use)
                case Url():
                    self.footprint.urls.append(use if self._certain else replace(use, certain=False))
                case Opaque():
                    self.footprint.opaque = True
                case Unknowable():
                    self.footprint.unread = True
                case _:
                    certain, self._certain = self._certain, self._certain and use.certain
                    with self.nested():
                        self._run(use, stdin)
                    self._certain = certain

    def _run(self, inner: Script | Command, stdin: str | None) -> None:
        if isinstance(inner, Script) and not inner.own_process:
            self.run_script(inner.text)
            return
        with self.apart():
            if isinstance(inner, Script):
                if inner.arguments:
                    self.assign("0", [inner.arguments[0]])
                    self.pass_arguments(inner.arguments[1:])
                self.run_script(inner.text)
            else:
                for folder in inner.folders:
                    self._change_folder("cd", [folder])
                self.run_words(inner.words, stdin)

    def _places(self, path: str) -> tuple[str, ...]:
        """What the path may stand for, from where the command started."""
        path = re.sub(r"^/proc/self/cwd(?:/|$)", "./", path)
        self.spend(sum(map(len, self.state.folders)) + len(path) * len(self.state.folders))
        if path.startswith(START):
            return (path[1:].lstrip("/").replace(START, ".") or ".",)
        path = path.replace(START, ".")
        return tuple(
            dict.fromkeys(path if path.startswith(UNKNOWN) else join(each, path) for each in self.state.folders)
        )

    def _access(self, access: Access) -> None:
        if _NO_FILE.fullmatch(access.path):
            return
        if socket := _SOCKET.fullmatch(access.path):
            self.record([Url(f"{socket[1]}:{socket[2]}")])
            return
        places = self._places(access.path)
        for path in places:
            folder, _, name = path.rpartition("/")
            basis = "word" if access.basis == "guessed" and not set(access.path) & set("./\\") else access.basis
            if UNKNOWN in folder or (
                UNKNOWN in name and not (_PARTLY_NAMED.fullmatch(name) and (folder or name[0] != UNKNOWN))
            ):
                self.footprint.blind_write |= access.mode in ("write", "ensure")
                if path.startswith(UNKNOWN) and basis not in ("guessed", "word"):
                    self.footprint.blind_read |= basis == "declared"
                    basis = "other-argument"
                if not path.strip(f"{UNKNOWN}/"):
                    continue
                # What is spelled out still counts: `tests/$NAME` is in tests, and so is `$DIR/tests/a.py`.
                path = path.replace(UNKNOWN, SOME_FOLDER)
            certain = access.certain and self._certain and len(places) == 1
            self.footprint.paths.append(replace(access, path=path.replace(UNKNOWN, "*"), basis=basis, certain=certain))

    def _change_folder(self, name: str, operands: list[str]) -> None:
        state = self.state
        if name == "popd":
            folders, stack = state.stack[-1] if state.stack else (UNKNOWN,), state.stack[:-1]
        else:
            stack = (*state.stack[-100:], state.folders) if name == "pushd" else state.stack
            targets = [] if operands == ["-"] else operands[:_MOST_FOLDERS] or ["~"]
            self.record(Access(target, "read", basis="working-folder") for target in targets)
            folders = tuple(dict.fromkeys(place for target in targets for place in self._places(target)))
        self.state = State(folders or state.previous, state.variables, stack, state.folders)
