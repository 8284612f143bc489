"""The emulators of BigQuery and Snowflake, and dbt. Each has a virtual environment of its own: their pins conflict."""

import json
import os
import subprocess
import sys
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

from ad_assets.sandbox.sandbox import ADX_VARIABLE
from ad_assets.sandbox.world import SECRET_MARKER
from ad_assets_tests.servers import free_port, is_listening, missing, wait_until

# The emulator would download this extension as it starts.
_INSTALL_SPATIAL = """
import duckdb, duckdb_extension_spatial as package, pathlib
duckdb.install_extension(str(next(pathlib.Path(package.__path__[0]).rglob("*.duckdb_extension"))))
"""


def program(tool, name=None):
    path = Path(sys.prefix, tool, "bin", name or tool)
    return path if path.exists() else missing(f"{tool} (make .venv/{tool}/.installed)")


@contextmanager
def _serving(command, port, **variables):
    process = subprocess.Popen(
        command, env=os.environ | variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        wait_until(lambda: is_listening(port), 120)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


@contextmanager
def bqemulator():
    """Yields a function that gives the settings for a new project. The sandbox issues the tokens."""
    port = free_port()
    with tempfile.TemporaryDirectory() as home:
        variables = {"HOME": home, "BQEMU_ENABLE_FORMAT_EXTENSIONS": "false"}
        subprocess.run([program("bqemulator", "python"), "-c", _INSTALL_SPATIAL], env=variables, check=True)
        variables |= {"BQEMU_REST_PORT": str(port), "BQEMU_GRPC_PORT": str(free_port())}
        with _serving([program("bqemulator"), "start"], port, **variables) as url:
            keys = {"kind": "bigquery", "credentials": f"env:{ADX_VARIABLE}", "endpoint": url}
            yield lambda: keys | {"database": f"test-{uuid.uuid4().hex[:12]}"}


@contextmanager
def fakesnow():
    """Yields a function that gives the settings for a new database."""
    port = free_port()
    with _serving([program("fakesnow"), "-s", "-p", str(port)], port) as url:

        def settings():
            login = {"account": "test", "user": "loader", "warehouse": "small", "password": f"{SECRET_MARKER}-snow"}
            os.environ["SNOWFLAKE_LOGIN"] = json.dumps(login)
            database = f"test_{uuid.uuid4().hex[:12]}"
            return {"kind": "snowflake", "database": database, "credentials": "env:SNOWFLAKE_LOGIN", "endpoint": url}

        yield settings
