"""The terminal. Vendors' text is printed as text: never as markup or control codes."""

import re
import sys
from collections.abc import Iterable, Sequence

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ad_assets.errors import BadUsage

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def plain(value: object) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(value))


def say(message: object, label: str = "", style: str = "") -> None:
    """Prints a message to standard error."""
    text = Text.assemble((f"{label}: ", style) if label else "", plain(message))
    Console(stderr=True, soft_wrap=True).print(text)


def console() -> Console:
    """Piped output is not squeezed into a terminal's width."""
    return Console(width=None if sys.stdout.isatty() else 100_000, highlight=False)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], numeric: Iterable[str] = ()) -> None:
    table, numeric = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False), set(numeric)
    for name in header:
        table.add_column(Text(plain(name)), justify="right" if name in numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(value if isinstance(value, Text) else Text(plain(value)) for value in row))
    console().print(table)


def confirm(question: str, yes: bool) -> None:
    """Ends the command unless the user agrees, or has done so with --yes."""
    if not yes and not sys.stdin.isatty():
        raise BadUsage("There is no terminal to ask on, and nothing was changed. Pass --yes to go ahead.")
    if not yes:
        typer.confirm(question, abort=True, err=True)
