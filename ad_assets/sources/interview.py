"""What a source's step of `ad-assets init` works with. The command line supplies the terminal and the file."""

import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Protocol, TypeVar

from ad_assets.credentials import scrub
from ad_assets.engine.source import Source
from ad_assets.errors import BadUsage, Problem

T = TypeVar("T")
S = TypeVar("S", bound=Source)


class Draft(Protocol):
    """The settings that `init` is putting together."""

    labels: dict[str, str]
    """These are the accounts' names by id, which become comments in the file."""
    currencies: list[str]
    """These are the chosen accounts' currencies. The commonest is offered as the reporting currency."""
    awaited: list[str]
    """These are references that the user has yet to fill."""

    def open(self, source: type[S], section: dict[str, Any]) -> S:
        """Returns the source as it would be with this section, so that an answer can be tried."""

    def location(self, answer: str) -> str:
        """Returns a typed folder or s3:// address, as the settings write it."""

    def reference(self, answer: str) -> str:
        """Returns a typed path, env:NAME or aws-secret:NAME, as the settings write it. An empty answer stays empty."""


class Interview(ABC):
    """The questions of `init`, each of which a flag, a person or its default answers."""

    def __init__(self, flags: Mapping[str, Sequence[str]], interactive: bool) -> None:
        self._flags, self.interactive = flags, interactive

    def given(self, flag: str) -> Sequence[str]:
        return self._flags.get(flag, ())

    def ask(
        self,
        question: str,
        accept: Callable[[str], T],
        default: str = "",
        flag: str = "",
        given: str | None = None,
        hidden: bool = False,
    ) -> T:
        """`accept` tries an answer. If it raises a `Problem`, a person is asked again.

        Nobody is asked an empty question, or one that is answered by `given` or else by the flag.
        """
        if given is None and self.given(flag):
            given = " ".join(self.given(flag))
        if given is not None or not question or not self.interactive:
            try:
                return accept(default if given is None else given)
            except Problem as problem:
                kind = BadUsage if isinstance(problem, BadUsage) else Problem
                raise kind(f"{flag}: {scrub(problem)}" if flag else scrub(problem)) from None
        while True:
            try:
                return accept(self.prompt(question, default, hidden).strip())
            except Problem as problem:
                self.say(scrub(problem), "error")

    def pick_one(self, question: str, names: Sequence[str], default: str = "") -> str:
        """With no default, an empty answer is allowed."""

        def accept(answer: str) -> str:
            if answer and len(picked := pick(answer, names)) != 1:
                raise BadUsage("Choose just one.")
            return picked[0] if answer else ""

        return self.ask(question, accept, default)

    def found(self, message: object) -> None:
        self.say(message, "ok")

    def warn(self, message: object) -> None:
        self.say(message, "warning")

    @abstractmethod
    def heading(self, title: str, advice: str = "") -> None:
        """Introduces the next questions."""

    @abstractmethod
    def say(self, message: object, label: str = "") -> None: ...

    @abstractmethod
    def show(self, items: Iterable[str], columns: bool = False) -> None:
        """Shows a list, numbered as `pick` counts it."""

    @abstractmethod
    def reveal(self, secret: str) -> None:
        """Shows what the user has to copy."""

    @abstractmethod
    def prompt(self, question: str, default: str, hidden: bool) -> str: ...

    @abstractmethod
    def confirm(self, question: str, default: bool = False) -> bool: ...


def pick(answer: str, names: Sequence[str], groups: Mapping[str, Sequence[str]] | None = None) -> list[str]:
    """Picks by name, pattern (`sp_*`), number, range (`1-3`) or group, in the order of the list."""
    groups = {"all": names, "none": [], **(groups or {})}
    picked: set[str] = set()
    for word in answer.lower().replace(",", " ").split():
        matches = [name for name in names if fnmatchcase(name.lower(), word)] or _numbered(word, names)
        if not matches and word not in groups:
            raise BadUsage(f"{word} is not on the list. Choose from {', '.join(names)}.")
        picked.update(groups.get(word, matches))
    return [name for name in names if name in picked]


def _numbered(word: str, names: Sequence[str]) -> Sequence[str]:
    if not (ends := re.fullmatch(r"([1-9][0-9]{0,3})(?:-([0-9]{1,4}))?", word)):
        return []
    first, last = int(ends[1]), int(ends[2] or ends[1])
    return names[first - 1 : last] if last <= len(names) else []


def save(path: Path, text: str, mode: int) -> None:
    """Writes the file whole or not at all. Others can never read it on the way."""
    try:
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as private:
            pending = Path(private) / path.name
            pending.write_text(text, "utf-8")
            pending.chmod(mode)
            pending.replace(path)
    except OSError as error:
        raise Problem(f"{path} cannot be written: {error.strerror}. Choose another place.") from None
