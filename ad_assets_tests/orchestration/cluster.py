"""The deployment that docs/deployment.md describes, with a folder and a process group for each machine."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import requests

from ad_assets_tests.servers import free_port, is_listening, missing, wait_until

DEPLOY = Path(__file__).parents[2] / "deploy"
PROGRAMS = Path(sys.executable).parent
MODULE = ("-m", "ad_assets.definitions")


class Cluster:
    def __init__(self, folder, settings_file, dagster_database):
        self._folder, self._settings_file, self._machines = folder, settings_file, {}
        self._redis_port, self._web_port = free_port(), free_port()
        os.environ["REDIS_URL"] = f"redis://127.0.0.1:{self._redis_port}/0"
        os.environ["DAGSTER_POSTGRES_URL"] = dagster_database.replace("://", "+psycopg2://")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in list(self._machines):
            self.kill(name)

    def start_redis(self):
        program = shutil.which("redis-server") or missing("Redis (apt-get install redis-server)")
        self._start("redis", program, "--bind", "127.0.0.1", "--port", self._redis_port, "--save", "")
        wait_until(lambda: is_listening(self._redis_port))

    def start_webserver(self):
        self._start("web", PROGRAMS / "dagster-webserver", *MODULE, "-h", "127.0.0.1", "-p", self._web_port)
        wait_until(lambda: is_listening(self._web_port), 120)

    def start_daemon(self):
        self._start("daemon", PROGRAMS / "dagster-daemon", "run", *MODULE)

    def start_worker(self, name):
        """With one process, so that two runs need two workers."""
        self._start(name, PROGRAMS / "celery", "-A", "dagster_celery.app", "worker", "-n", name, "-c", 1)

    def kill(self, name):
        """As a power cut would: nothing is left to report it."""
        process = self._machines.pop(name)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def home(self, name):
        return self._folder / name

    def graphql(self, query, **variables):
        url = f"http://127.0.0.1:{self._web_port}/graphql"
        answer = requests.post(url, json={"query": query, "variables": variables}, timeout=120).json()
        assert "errors" not in answer, answer
        (result,) = answer["data"].values()
        return result

    def _start(self, name, *command):
        home = shutil.copytree(DEPLOY, self.home(name))
        own = {
            "DAGSTER_HOME": str(home),
            "AD_ASSETS_CONFIG": str(shutil.copy(self._settings_file, home)),
        }
        with (home / "log").open("w") as log:
            self._machines[name] = subprocess.Popen(
                list(map(str, command)),
                cwd=home,
                env=os.environ | own,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
