"""Real servers on loopback, for the tests and the benchmarks."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections import namedtuple
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

import boto3
import psycopg
import pytest
from botocore.handlers import BUILTIN_HANDLERS

AWS_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_ENDPOINT_URL": "http://127.0.0.1:1",  # so that a test which forgets its server stays on this machine
}
POSTGRES_PASSWORD = "postgres-password-of-the-tests"
Sent = namedtuple("Sent", "method bucket key_id")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, seconds=60, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(pause)
    return result


def missing(what):
    """CI installs everything, so there a missing program is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Install {what} to run this test.")


def _postgres_programs():
    on_path = shutil.which("initdb")
    found = [Path(on_path).resolve()] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return (
        found[-1].parent if found else missing("PostgreSQL (apt-get install postgresql, or conda-forge's postgresql)")
    )


def _unprivileged_user():
    """PostgreSQL and PgBouncer refuse to run as root."""
    return "nobody" if os.geteuid() == 0 else None


class Postgres:
    def __init__(self, durable=False):
        self.port, self._durable = free_port(), durable

    def __enter__(self):
        self._programs = _postgres_programs()
        self._folder = Path(tempfile.mkdtemp(prefix="ad_assets_postgres_"))
        (self._folder / "password").write_text(POSTGRES_PASSWORD)
        self._user = _unprivileged_user()
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "data", "-Upostgres", "-EUTF8", "--no-locale", "-N", "-Amd5", "--pwfile=password")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k ''"
        options += "" if self._durable else " -c fsync=off -c wal_level=logical -c wal_retrieve_retry_interval=100"
        self._run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-D", "data", "-m", "fast")

    def url(self, database="postgres"):
        return f"postgresql://postgres:{POSTGRES_PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def dump(self, url, *options):
        lines = subprocess.check_output([self._programs / "pg_dump", *options, url], text=True).splitlines(True)
        return "".join(line for line in lines if not re.match(r"\\(un)?restrict ", line))  # their key is random

    def restore(self, url, dump):
        command = [self._programs / "psql", "-X", "-vON_ERROR_STOP=1", url]
        subprocess.run(command, input=dump, text=True, check=True, stdout=subprocess.DEVNULL)

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def pgbouncer(postgres, pool_size):
    """A transaction pooler in front of the server. Yields its port."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin") or missing("pgbouncer")
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="ad_assets_pgbouncer_") as name:
        folder = Path(name)
        (folder / "users").write_text(f'"postgres" "{POSTGRES_PASSWORD}"\n')
        (folder / "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = md5\nauth_file = users\npool_mode = transaction\ndefault_pool_size = {pool_size}\n"
        )
        if user := _unprivileged_user():
            shutil.chown(folder, user)
        process = subprocess.Popen([program, "-q", "ini"], cwd=folder, user=user)
        try:
            wait_until(lambda: is_listening(port))
            yield port
        finally:
            process.kill()
            process.wait()


class S3:
    """moto, which also plays Secrets Manager."""

    def __enter__(self):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_until(lambda: is_listening(port))
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def client(self, service="s3"):
        keys = {"aws_access_key_id": "testing", "aws_secret_access_key": "testing"}
        return boto3.Session().client(service, endpoint_url=self.url, region_name="us-east-1", **keys)

    def new_bucket(self):
        name = f"test-{uuid.uuid4().hex}"
        self.client().create_bucket(Bucket=name)
        return name

    def new_secret(self, value):
        """Returns the reference to it."""
        name = f"test-{uuid.uuid4().hex}"
        content = {"SecretBinary" if isinstance(value, bytes) else "SecretString": value}
        self.client("secretsmanager").create_secret(Name=name, **content)
        return f"aws-secret:{name}"

    @contextmanager
    def recording(self):
        """The requests to S3 of clients that this process makes meanwhile."""
        sent = []

        def note(request, **_):
            key_id = re.search(rb"Credential=(\w+)", request.headers["Authorization"])[1].decode()
            sent.append(Sent(request.method, urlsplit(request.url).path.split("/")[1], key_id))

        with patch("botocore.handlers.BUILTIN_HANDLERS", [*BUILTIN_HANDLERS, ("before-send.s3", note)]):
            yield sent

    def lake_settings(self):
        return {"lake": f"s3://{self.new_bucket()}/lake", "s3": {"endpoint_url": self.url}}

    def upload(self, folder, bucket, prefix):
        """Markers last, as AppsFlyer writes them."""
        client = self.client()
        for path in sorted(
            (path for path in folder.rglob("*") if path.is_file()), key=lambda path: path.name == "_SUCCESS"
        ):
            client.put_object(Bucket=bucket, Key=f"{prefix}/{path.relative_to(folder)}", Body=path.read_bytes())
