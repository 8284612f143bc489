"""Turns the figures into HTML. Jinja escapes all text."""

from functools import partial
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from ad_assets.days import now
from ad_assets.report.ages import GROWS_FOR
from ad_assets.report.charts import Axis
from ad_assets.report.figures import PageFigures
from ad_assets.report.series import MEASURES, is_by_month
from ad_assets.report.sums import FIGURES
from ad_assets.report.words import FILTERS, money


def render(figures: PageFigures) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= FILTERS | {"money": partial(money, currency=figures.currency)}
    days = figures.period.days
    environment.globals |= vars(figures) | {
        "Axis": Axis,
        "FIGURES": FIGURES,
        "measures": [name for name in MEASURES if name in figures.totals],
        "by_month": is_by_month(days),
        "is_young": now().date() - days[-1] < GROWS_FOR,
    }
    style = files(__package__).joinpath("page.css").read_text("utf-8")
    return environment.get_template("page.html").render(made_at=now(), style=style)
