"""`report`: one HTML page with charts."""

from datetime import date
from pathlib import Path

from ad_assets.cli.output import say
from ad_assets.errors import Problem
from ad_assets.project import Project
from ad_assets.report.figures import gather
from ad_assets.report.page import render


def write_report(output: Path, profile: str | None, first: date | None, last: date | None) -> None:
    figures = gather(Project.open(), profile, first, last)
    page = render(figures)
    try:
        output.write_text(page, "utf-8")
    except OSError as error:
        raise Problem(f"{output} cannot be written: {error.strerror}. Choose another with --output.") from None
    say(f"{output} shows {figures.first} to {figures.last}. Open it in a browser.", "report", "bold cyan")
