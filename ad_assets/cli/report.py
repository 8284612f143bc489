"""The command `report` writes one HTML page with charts."""

from datetime import date
from pathlib import Path

from ad_assets.cli.output import say
from ad_assets.days import describe
from ad_assets.errors import BadUsage, Problem
from ad_assets.project import Project
from ad_assets.report.figures import gather
from ad_assets.report.page import render


def write_report(output: Path, client: str | None, profiles: list[str], first: date | None, last: date | None) -> None:
    if output.suffix.lower() not in (".html", ".htm", ""):
        raise BadUsage(f"{output} would hold HTML, which is all that `report` writes. End its name in .html.")
    figures = gather(Project.open(), client, profiles, first, last)
    page = render(figures)
    try:
        output.write_text(page, "utf-8")
    except OSError as error:
        raise Problem(f"{output} cannot be written: {error.strerror}. Choose another with --output.") from None
    for warning in figures.warnings:
        say(warning, "warning", "bold yellow")
    say(f"{output} shows {describe(figures.period.days)}. Open it in a browser.", "report", "bold cyan")
