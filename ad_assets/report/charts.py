"""Plotly figures. They hold dates and numbers only: Plotly would read markup in a vendor's text."""

from math import ceil
from typing import Any

from ad_assets.days import DAY
from ad_assets.report.figures import Rows

_DAY_IN_MILLISECONDS = 86_400_000
_GAP_COLOUR = "#b42318"


def by_day(daily: Rows, column: str, colour: str, currency: str) -> dict[str, Any]:
    """Solid bars for complete days, hatched ones for the rest, and a cross where there is no figure."""

    def bars(name: str, complete: bool, **marker: object) -> dict[str, Any]:
        days = [day for day in daily if day[column] is not None and day["complete"] is complete]
        return {
            "type": "bar",
            "name": name,
            "x": [str(day["date"]) for day in days],
            "y": [float(day[column]) for day in days],
            "width": 0.72 * _DAY_IN_MILLISECONDS,
            "marker": marker,
            "hovertemplate": f"%{{x|%a %-d %b %Y}}<br>%{{y:,.2f}} {currency}<br>{name}<extra></extra>",
        }

    gaps = [str(day["date"]) for day in daily if day[column] is None]
    hatching = {"shape": "/", "fgcolor": colour, "bgcolor": "white", "size": 5, "solidity": 0.3}
    crosses = {
        "type": "scatter",
        "name": "No figure",
        "mode": "markers",
        "x": gaps,
        "y": [0] * len(gaps),
        "cliponaxis": False,
        "marker": {"symbol": "x-thin", "size": 7, "line": {"color": _GAP_COLOUR, "width": 2}},
        "hovertemplate": "%{x|%a %-d %b %Y}<br>No figure<extra></extra>",
    }
    ticks_apart = ceil(len(daily) / 4)  # more labels would collide on a phone
    return {
        "data": [
            bars("Complete", True, color=colour),
            bars("Incomplete", False, color=colour, pattern=hatching, line={"color": colour, "width": 1}),
            crosses,
        ],
        "layout": {
            "barmode": "overlay",
            "showlegend": False,
            "hovermode": "x",
            "margin": {"l": 40, "r": 14, "t": 8, "b": 28},
            "font": {"family": "system-ui, sans-serif", "size": 11, "color": "#5b6675"},
            "xaxis": {
                "type": "date",
                "range": [f"{daily[0]['date'] - DAY} 08:00", f"{daily[-1]['date']} 16:00"],
                "tickvals": [str(day["date"]) for day in daily[::ticks_apart]],
                "tickformat": "%-d %b",
                "ticklabelstandoff": 5,
                "showgrid": False,
                "fixedrange": True,
            },
            "yaxis": {
                "automargin": True,
                "rangemode": "nonnegative" if len(gaps) == len(daily) else "tozero",
                "visible": len(gaps) < len(daily),
                "gridcolor": "#e9edf2",
                "zerolinecolor": "#c5ccd6",
                "fixedrange": True,
            },
        },
    }
