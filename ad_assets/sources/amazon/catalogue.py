"""The report types, read from `catalogue.toml`, and the table of each."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files

from ad_assets.lake.table import EXTRA, Column, ColumnType, Table

PRODUCTS = {"sp": "SPONSORED_PRODUCTS", "sb": "SPONSORED_BRANDS", "sd": "SPONSORED_DISPLAY"}
_ALL_PRODUCTS = PRODUCTS | {"st": "SPONSORED_TELEVISION", "dsp": "AMAZON_DSP"}
PROFILE_ID = Column(
    "profile_id", ColumnType.TEXT, "The advertising profile: one account in one marketplace.", required=True
)
_KINDS = {
    "date": ColumnType.DATE,
    "id": ColumnType.TEXT,
    "text": ColumnType.TEXT,
    "money": ColumnType.MONEY,
    "ratio": ColumnType.RATIO,
}
_REQUIRED = {"date", "campaignId", "impressions", "clicks", "cost"}

_CONSOLE_FIGURES = {
    "sales": (ColumnType.MONEY, "sales{}d", "salesOtherSku{}d", "sales14d", "salesBrandHalo"),
    "purchases": (ColumnType.COUNT, "purchases{}d", "purchasesOtherSku{}d", "orders14d", "conversionsBrandHalo"),
    "units_sold": (
        ColumnType.COUNT,
        "unitsSoldClicks{}d",
        "unitsSoldOtherSku{}d",
        "unitsSold14d",
        "unitsSoldBrandHalo",
    ),
}
"""Each has its kind, then its source in SP reports and in the purchased-product reports of SP, SB and SD."""

_ADDED = (
    Column("attribution_days", ColumnType.COUNT, "The console's window: 7 for Sponsored Products of sellers, else 14."),
    Column("currency", ColumnType.TEXT, "Of all money in the row.", required=True),
    Column("time_zone", ColumnType.TEXT, "The zone in which `date` begins and ends.", required=True),
    Column("api", ColumnType.TEXT, "`v3`, `v1`, `v2` or `import`."),
    Column("run_date", ColumnType.DATE, "The UTC day on which Amazon made the report.", provenance=True),
    EXTRA,
)


@cache
def snake_case(name: str) -> str:
    words = re.findall(r"\d+d$|\d+|[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name.replace("eCP", "Ecp"))
    return "_".join(words).lower()


@cache
def _document(name: str) -> dict:
    return tomllib.loads(files(__package__).joinpath(f"{name}.toml").read_text("utf-8"))


def _meaning(column: str) -> str:
    """Columns that differ only in their attribution window, such as `sales7d`, share a description."""
    if window := re.search(r"(\d+)d$", column):
        text = _document("meanings")[column[: window.start()] + "{}d"]
        return text.format(window[1]).replace(" 1 days", " a day")
    return _document("meanings")[column]


@cache
def column_kinds() -> dict[str, str]:
    return {name: kind for kind, names in _document("catalogue")["kinds"].items() for name in names.split()}


@dataclass(frozen=True, eq=False)
class ReportType:
    """One of Amazon's reports, and the table that it fills."""

    name: str
    type: str
    group_by: list[str]
    retention_days: int
    default: bool
    grain: list[str]
    columns: list[str]
    unproven: list[str]
    api: str = "v3"

    @property
    def product(self) -> str:
        return _ALL_PRODUCTS[self.name.partition("_")[0]]

    @cached_property
    def family(self) -> str:
        """One v1 report can fill all tables of a family, such as the `targeting` of each ad product."""
        return "dsp" if self.product == "AMAZON_DSP" else self.name.partition("_")[2]

    @property
    def is_money(self) -> bool:
        """A campaigns report counts as money. The others cut the same cost in other ways."""
        return self.name.endswith("_campaigns")

    @cached_property
    def required(self) -> list[str]:
        return [name for name in self.columns if name in _REQUIRED]

    def window(self, profile_type: str) -> int | None:
        """Returns the days within which Amazon's console credits a sale to an ad."""
        if not self.name.startswith("sp_"):
            return 14
        return {"seller": 7, "vendor": 14}.get(profile_type)

    def console_columns(self, window: int | None) -> dict[str, str]:
        """Maps `sales`, `purchases` and `units_sold` to Amazon's columns that the console shows as such."""
        found = {}
        for figure, (_, sp, *purchased) in _CONSOLE_FIGURES.items():
            by_table = dict(zip((f"{product}_purchased_products" for product in PRODUCTS), purchased, strict=True))
            own = next((name for name in self.columns if snake_case(name) == figure), sp)
            if (name := by_table.get(self.name, own).format(window)) in self.columns:
                found[figure] = name
        return found

    def requested(self, chosen: list[str] | None) -> list[str]:
        """Returns the default columns, or the chosen ones with those that no table can do without."""
        if chosen is None:
            return self.columns
        needed = {
            *self.required,
            *self.grain,
            *self.console_columns(7).values(),
            *self.console_columns(14).values(),
        }
        return [name for name in self.columns + self.unproven if name in needed or snake_case(name) in chosen]

    @cached_property
    def table(self) -> Table:
        def column(name: str) -> Column:
            kind = _KINDS.get(column_kinds().get(name, ""), ColumnType.COUNT)
            caution = " Not to be summed." if kind is ColumnType.RATIO else ""
            return Column(
                snake_case(name), kind, f"{_meaning(name)}{caution} Amazon's `{name}`.", name in self.required
            )

        columns = {
            "date": Column("date", ColumnType.DATE, "The profile's own day.", required=True),
            "profile_id": PROFILE_ID,
        }
        for name in self.grain + self.columns + self.unproven:
            if name != "date":
                columns.setdefault(snake_case(name), column(name))
        for figure in self.console_columns(14):
            description = "As in Amazon's console: within `attribution_days` of the ad, and dated to the ad."
            columns[figure] = Column(figure, _CONSOLE_FIGURES[figure][0], description)
        product = self.product.replace("_", " ").title().replace("Dsp", "DSP")
        subject = self.name.partition("_")[2].replace("_", " ")
        return Table(
            f"amazon.{self.name}",
            f"{product} {subject} by day (`{self.type}` by {' and '.join(self.group_by)}).",
            (*columns.values(), *_ADDED),
            account="profile_id",
            totals=tuple(name for name in ("cost", "sales") if name in columns),
            traffic="clicks" if "clicks" in columns else "",
            orders="purchases" if self.is_money else "",
            one_day_at_a_time=self.api == "v2",
        )


@cache
def report_types() -> dict[str, ReportType]:
    return {
        name: ReportType(name, **spec | {key: spec.get(key, "").split() for key in ("grain", "columns", "unproven")})
        for name, spec in _document("catalogue")["reports"].items()
    }


def report_of(table: Table) -> ReportType:
    return report_types()[table.short_name]
