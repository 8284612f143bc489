"""The interview as it is held on a terminal. All but a revealed secret goes to standard error."""

from collections.abc import Iterable

import typer
from rich.columns import Columns
from rich.console import Console
from rich.text import Text

from ad_assets.cli.output import plain, say
from ad_assets.sources.interview import Interview

_STYLES = {"ok": "green", "warning": "yellow", "error": "bold red"}


class Terminal(Interview):
    """An interview with the person who runs the command."""

    def heading(self, title: str, advice: str = "") -> None:
        if self.interactive:
            Console(stderr=True).print(Text.assemble("\n", (title, "bold"), advice and f"\n{advice}"))

    def say(self, message: object, label: str = "") -> None:
        say(message, label, _STYLES.get(label, ""))

    def show(self, items: Iterable[str], columns: bool = False) -> None:
        lines = [Text(f"{number:>3} {plain(item)}") for number, item in enumerate(items, 1)]
        Console(stderr=True).print(Columns(lines, column_first=True) if columns else Text("\n").join(lines))

    def reveal(self, secret: str) -> None:
        print(plain(secret), flush=True)

    def prompt(self, question: str, default: str, hidden: bool) -> str:
        return typer.prompt(question, default, hide_input=hidden, show_default=bool(default), err=True)

    def confirm(self, question: str, default: bool = False) -> bool:
        return typer.confirm(question, default, err=True)
