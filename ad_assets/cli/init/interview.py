"""Where an answer comes from: a flag, the person at the terminal, or the default."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TypeVar

import typer
from rich.columns import Columns
from rich.console import Console
from rich.text import Text

from ad_assets.cli.output import plain, say
from ad_assets.credentials import scrub
from ad_assets.errors import BadUsage, Problem

T = TypeVar("T")


class Interview:
    def __init__(self, interactive: bool) -> None:
        self.interactive = interactive

    def section(self, title: str, advice: str = "") -> None:
        if self.interactive:
            Console(stderr=True).print(Text.assemble("\n", (title, "bold"), advice and f"\n{advice}"))

    def ask(
        self,
        question: str,
        accept: Callable[[str], T],
        default: str = "",
        flag: str = "",
        given: str | None = None,
        hidden: bool = False,
    ) -> T:
        """`accept` tries an answer. If it raises a `Problem`, a person is asked again."""
        if given is not None or not self.interactive:
            try:
                return accept(default if given is None else given)
            except Problem as problem:
                kind = BadUsage if isinstance(problem, BadUsage) else Problem
                raise kind(f"{flag}: {scrub(problem)}") from None
        while True:
            answer = typer.prompt(question, default, hide_input=hidden, show_default=bool(default), err=True)
            try:
                return accept(answer.strip())
            except Problem as problem:
                say(scrub(problem), "error", "bold red")

    def pick_one(self, question: str, names: Sequence[str], default: str = "") -> str:
        """With no default, an empty answer is allowed."""

        def accept(answer: str) -> str:
            if answer and len(picked := pick(answer, names)) != 1:
                raise BadUsage("Choose just one.")
            return picked[0] if answer else ""

        return self.ask(question, accept, default)


def show(items: Iterable[str], columns: bool = False) -> None:
    """Numbered as `pick` counts them."""
    lines = [Text(f"{number:>3} {plain(item)}") for number, item in enumerate(items, 1)]
    Console(stderr=True).print(Columns(lines, column_first=True) if columns else Text("\n").join(lines))


def found(message: object) -> None:
    say(message, "ok", "green")


def pick(answer: str, names: Sequence[str], groups: Mapping[str, Sequence[str]] | None = None) -> list[str]:
    """By name, pattern (`sp_*`), number, range (`1-3`) or group, in the order of the list."""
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
