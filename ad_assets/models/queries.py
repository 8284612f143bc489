"""The text of the models' SQL: their files, and the union of the sources' feeds."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files

from ad_assets.engine.feeds import FEED_COLUMNS, Feed, Kind, sql_text
from ad_assets.lake.table import Table
from ad_assets.models.tables import FX_RATES, SPEND


@cache
def query(name: str) -> str:
    return files(__package__).joinpath("sql", f"{name}.sql").read_text("utf-8")


def macros() -> str:
    return query("macros")


def union(kind: Kind, feeds: Iterable[Feed]) -> str:
    """Returns SQL for the rows of all feeds of this kind, under the kind's columns. It is valid in Postgres too."""
    types = dict.fromkeys(("source", "table_name", "holds"), "text") | FEED_COLUMNS[kind]

    def select(given: dict[str, str]) -> str:
        return "SELECT " + ", ".join(f"CAST({given.get(c, 'NULL')} AS {sql}) AS {c}" for c, sql in types.items())

    def of_feed(feed: Feed) -> str:
        table, given = feed.table, feed.given
        given |= {"source": sql_text(table.source), "table_name": sql_text(table.name), "holds": sql_text(feed.holds)}
        given["account_id"] = f"coalesce(CAST({given.get('account_id', 'NULL')} AS text), {sql_text(table.short_name)})"
        return f'{select(given)} FROM "{table.source}"."{table.short_name}" WHERE {feed.where}'

    return "\nUNION ALL\n".join(of_feed(feed) for feed in feeds if feed.kind == kind) or f"{select({})} WHERE false"


def breakdown(table: Table, kind: Kind, feeds: Sequence[Feed]) -> Table:
    """Declares the table as a view that cuts `ads.spend` up by these feeds."""
    details = [name for name in FEED_COLUMNS[kind] if name not in SPEND.by_name]
    sql = query("breakdown").format(
        feed=union(kind, feeds),
        details=", ".join(details),
        no_details=", ".join(f"NULL::text AS {name}" for name in details),
    )
    read = (each.name for feed in feeds if feed.kind == kind for each in (feed.table, *feed.reads))
    return replace(table, sql=sql, inputs=(*dict.fromkeys(read), SPEND.name, FX_RATES.name))
