"""Translates our views, which are written for DuckDB and Postgres."""

import sqlglot
from sqlglot import exp

from ad_assets.warehouse.driver import Driver


def translate(query: str, dialect: str, driver: Driver) -> str:
    tree = sqlglot.parse_one(query, read="postgres")
    columns = {column.name for column in tree.find_all(exp.Column)}
    for part in tree.find_all(exp.CTE):
        part.set("materialized", None)
    for table in tree.find_all(exp.Table):
        # In BigQuery, `spend` would mean the whole row of `ads.spend`, and not its column.
        if table.name in columns and not table.alias:
            table.set("alias", exp.TableAlias(this=exp.to_identifier(f"all_{table.name}")))
        if table.db:
            table.set("catalog", exp.to_identifier(driver.settings.database))
    for cast in list(tree.find_all(exp.Cast)):
        if cast.to.is_type("decimal"):  # BigQuery's casts have no scale.
            cast.replace(rounded := exp.Round(decimals=exp.Literal.number(6)))
            rounded.set("this", cast)
    for cut in list(tree.find_all(exp.TimestampTrunc)):  # Our views cut only dates.
        cut.replace(exp.DateTrunc(this=cut.this, unit=cut.unit))
    for name in tree.find_all(exp.Identifier):
        name.set("this", driver.spelled(name.name))
    return tree.sql(dialect, identify=True, comments=False)
