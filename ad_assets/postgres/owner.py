"""Which lake a database is the copy of. Two lakes in one database would replace each other's rows."""

import psycopg

from ad_assets.errors import Problem
from ad_assets.postgres.connection import transaction


def check_owner(connection: psycopg.Connection, lake_id: str | None) -> None:
    """Within a transaction, no other lake can take the database over until it ends."""
    with transaction(connection):
        owner = connection.execute("SELECT id, location FROM ad_assets.lake FOR SHARE").fetchone()
    if owner and owner[0] != lake_id:
        raise Problem(
            f"Postgres: the database {connection.info.dbname} is the copy of another lake, last seen at {owner[1]}, "
            "and was left as it is. Give this lake a database of its own, or run `ad-assets take-over-postgres`."
        )


def take_ownership(connection: psycopg.Connection, lake_id: str, location: str) -> None:
    """The first lake to write to a database owns it, wherever that lake moves."""
    with transaction(connection):
        connection.execute(
            "INSERT INTO ad_assets.lake VALUES (true, %s, %s) ON CONFLICT DO NOTHING", [lake_id, location]
        )
        moved = "UPDATE ad_assets.lake SET location = %(location)s WHERE id = %(id)s AND location <> %(location)s"
        connection.execute(moved, {"id": lake_id, "location": location})
        check_owner(connection, lake_id)


def hand_over(connection: psycopg.Connection, lake_id: str, location: str) -> None:
    with transaction(connection):
        connection.execute("UPDATE ad_assets.lake SET id = %s", [lake_id])
        take_ownership(connection, lake_id, location)
