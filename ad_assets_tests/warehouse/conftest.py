import socket

import pytest

from ad_assets.sandbox import World
from ad_assets_tests.warehouse import emulators


@pytest.fixture
def world():
    return World(networks=1, profiles=2)


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Both clients would look for a cloud's metadata address. A lookup of any other host is refused, and noted."""
    strays, lookup = [], socket.getaddrinfo

    def guarded(host, *rest, **options):
        if host not in ("127.0.0.1", "localhost", None):
            strays.append(host)
            raise socket.gaierror(f"{host} is not this machine")
        return lookup(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert strays == []


@pytest.fixture
def duckdb():
    return {"kind": "duckdb", "database": "warehouse.duckdb"}


@pytest.fixture
def bigquery():
    """Each test has an emulator of its own, which can stick in an aborted transaction."""
    with emulators.bqemulator() as settings:
        yield settings()


@pytest.fixture
def snowflake():
    with emulators.fakesnow() as settings:
        yield settings()


@pytest.fixture(params=["duckdb", *(pytest.param(kind, marks=pytest.mark.soak) for kind in ("bigquery", "snowflake"))])
def warehouse(request):
    """The settings of a new warehouse of each kind."""
    return request.getfixturevalue(request.param)
