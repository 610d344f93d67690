"""What a call reaches."""

from typing import Literal

from msgspec import Struct

# Stands in a word for a part that only the running shell knows.
UNKNOWN = "\ue000"
SOME_FOLDER = "$_"  # the same, in a path as a finding shows it
START = "\ue001"  # begins a path that is taken from where the command started, wherever `cd` has led since

Mode = Literal["read", "write", "unclear", "ensure"]  # to ensure a folder is to make it, unless it is there
# How much below the path it takes, if that is a folder: nothing; all, as `rm -r`; maybe some; a search's hits.
Reach = Literal["itself", "all", "some", "search"]
# Why we take it for a path. `paths` binds the first two, since only they are targets; `protect` binds them all.
# A `word` is a guess with no dot or slash in it.
Basis = Literal["declared", "guessed", "word", "other-argument", "program", "working-folder"]


class Access(Struct, frozen=True):
    path: str
    mode: Mode
    reach: Reach = "itself"
    basis: Basis = "declared"
    certain: bool = True  # False if it may be no path at all, or depends on a working folder that we are not sure of


class Url(Struct, frozen=True):
    text: str
    certain: bool = True  # False if it may only be mentioned


class Script(Struct, frozen=True):
    """Shell code that a command runs in turn."""

    text: str
    own_process: bool = True
    arguments: tuple[str, ...] = ()  # from $0 on
    certain: bool = True


class Command(Struct, frozen=True):
    """Words that a command runs in turn."""

    words: tuple[str, ...]
    folders: tuple[str, ...] = ()  # it first changes to each of these
    certain: bool = True


class Opaque(Struct, frozen=True):
    """Something that may write, though to no path that it names."""


class Unknowable(Struct, frozen=True):
    """A command that only the running shell knows, as in `eval "$X"`."""


Use = Access | Url | Script | Command | Opaque | Unknowable


class Footprint(Struct):
    paths: list[Access] = []
    urls: list[Url] = []
    blind_write: bool = False  # it writes somewhere that cannot be known, as `rm $X` does
    blind_read: bool = False
    unread: bool = False  # a command is broken, too large, or known only when it runs
    withheld: bool = False  # a path or a command is redacted or cut
    opaque: bool = False
    folder: str = ""  # where its shell was left
    only_moves: bool = False  # it does nothing but `cd`

    @property
    def effect(self) -> Literal["read", "write", "exec"]:
        if self.opaque or self.urls or self.blind_write or self.unread or self.folder:
            return "exec"
        return "write" if any(access.mode in ("write", "ensure") for access in self.paths) else "read"
