"""The secret that names a database: a URL as libpq, SQLAlchemy, Prisma or JDBC write it, or RDS's JSON."""

import json
import os
import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ad_assets.credentials import conceal
from ad_assets.errors import Problem

_SCHEME = re.compile(r"^(jdbc:)?postgres(ql)?(\+\w+)?://")
# They tune another program's pool or search path. Any other unknown option is refused: it may be a misspelt sslmode.
_OTHERS_OPTIONS = {
    "connection_limit",
    "currentSchema",
    "pgbouncer",
    "pool_timeout",
    "prepareThreshold",
    "prepared_statement_cache_size",
    "schema",
    "statement_cache_size",
    "supa",
}
_JSON_KEYS = {"username": "user", "database": "dbname"}


def parse_address(secret: str) -> dict[str, Any]:
    """Returns libpq's parameters."""
    parameters = _from_json(secret) if secret.startswith("{") else _from_url(secret)
    conceal(parameters.get("password", ""))
    return parameters


def _from_url(url: str) -> dict[str, Any]:
    url = _SCHEME.sub("postgresql://", url)
    # Libpq takes a ? within the login for part of the password.
    if match := re.fullmatch(r"(postgresql://(?:[^@/]*@)?[^?@]*)\?(.*)", url):
        options = [each for each in match[2].split("&") if each.partition("=")[0] not in _OTHERS_OPTIONS]
        url = f"{match[1]}?{'&'.join(re.sub('^ssl=(?!true)', 'sslmode=', each) for each in options)}"
    try:
        parameters: dict[str, Any] = conninfo_to_dict(url)
    except psycopg.Error as error:
        if unknown := re.search(r'invalid URI query parameter: "(\w+)"', str(error)):
            raise Problem(f"Postgres knows no option {unknown[1]}. Correct or remove it in [postgres] url.") from None
        parameters = {}
    # A bare @ or / makes the rest of a password pass for the host or database, which errors would quote.
    if not parameters or any("@" in parameters.get(key, "") for key in ("host", "port", "dbname")):
        raise Problem(
            "Postgres: the URL is malformed. Write postgresql://user:password@host/database, "
            "with %40 for @ and %2F for / in the password."
        )
    return parameters


def _from_json(text: str) -> dict[str, Any]:
    try:
        fields = json.loads(text)
    except ValueError:
        raise Problem("Postgres: the secret of [postgres] url starts like JSON, but is not. Correct it.") from None
    known = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}
    given = {name: str(value) for key, value in fields.items() if value and (name := _JSON_KEYS.get(key, key)) in known}
    # A secret that RDS manages holds the login alone, and cannot be added to.
    if "host" not in given and not os.environ.get("PGHOST"):
        raise Problem("Postgres: the JSON of [postgres] url names no host. Add it, or set PGHOST and PGDATABASE.")
    return {"dbname": os.environ.get("PGDATABASE", "postgres")} | given
