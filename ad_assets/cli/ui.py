"""The command `ui` runs Dagster's web server and daemon, and stops them cleanly."""

import os
import signal
import socket
import subprocess
import sys
import time
import webbrowser
from contextlib import suppress
from tempfile import TemporaryDirectory

from ad_assets.cli.output import say
from ad_assets.errors import BadUsage
from ad_assets.orchestration.instance import open_instance
from ad_assets.project import Project
from ad_assets.settings import FILE_VARIABLE, settings_path

_LOOPBACK = "127.0.0.1"
_STOP_SECONDS, _GROUP_SECONDS = 30, 10


def ui(port: int, open_browser: bool = False, host: str = _LOOPBACK) -> int:
    project = Project.open()
    check_port(port, host)
    with open_instance(project):
        home = project.settings.home_folder
    # The location has the same name as under `dg dev` and workspace.yaml, so that all share the sensors' state.
    workspace = home / "ad_assets_workspace.yaml"  # A host may have a workspace.yaml here.
    workspace.write_text(
        "load_from:\n- python_module: {module_name: ad_assets.definitions, location_name: ad_assets}\n"
    )
    command = [sys.executable, "-m", "dagster", "dev", "-w", str(workspace), "-h", host, "-p", str(port)]
    signal.signal(signal.SIGHUP, signal.default_int_handler)  # A closed terminal stops Dagster too.
    with TemporaryDirectory() as temporary:  # Dagster never removes its sockets.
        environment = os.environ | {
            "DAGSTER_HOME": str(home),
            FILE_VARIABLE: str(settings_path().absolute()),
            # Without a dagster.yaml, Dagster would send telemetry.
            **({} if (home / "dagster.yaml").exists() else {"DAGSTER_DISABLE_TELEMETRY": "1"}),
            "PYTHONWARNINGS": "ignore:Function `dev_command`",
            "TMPDIR": temporary,
        }
        # Dagster gets a process group of its own, so that its processes get their signals from us, in order.
        dagster = subprocess.Popen(
            [*command, "--log-level", "warning"],
            env=environment,
            cwd=home,
            start_new_session=True,
        )
        try:
            status = _watch(dagster, host, port, open_browser)
        finally:
            _stop(dagster)
    with open_instance(project):  # Opening the instance clears up after any run that had to be killed.
        return status


def _watch(dagster: subprocess.Popen, host: str, port: int, open_browser: bool) -> int:
    """Waits until Dagster ends, or the user wants it to."""
    address = f"http://{host}:{port}/assets"
    try:
        while not _is_taken(host, port):
            with suppress(subprocess.TimeoutExpired):
                return dagster.wait(0.2) and 1
        say(f"Dagster is at {address}. Ctrl-C stops it.")
        if open_browser and sys.stdout.isatty() and (sys.platform != "linux" or "DISPLAY" in os.environ):
            webbrowser.open(address)
        return dagster.wait() and 1
    except KeyboardInterrupt:
        with suppress(OSError):  # The terminal may be gone.
            say("Stopping Dagster.")
        return 0


def _stop(dagster: subprocess.Popen) -> None:
    """Stops the daemon first, so that it launches no more runs. A second Ctrl-C kills all processes at once."""
    with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
        dagster.send_signal(signal.SIGINT)
        dagster.wait(_STOP_SECONDS)
        # Runs and code servers outlive it. Interrupted, they record their end and remove their files.
        _end_group(dagster, signal.SIGINT)
    _end_group(dagster, signal.SIGKILL)


def _end_group(leader: subprocess.Popen, number: int) -> None:
    """Signals its processes, and gives them time to go."""
    deadline = time.monotonic() + _GROUP_SECONDS
    with suppress(ProcessLookupError, PermissionError):  # Nobody is left. For zombies, macOS raises the second error.
        os.killpg(leader.pid, number)
        leader.wait()
        while time.monotonic() < deadline:
            os.killpg(leader.pid, 0)
            time.sleep(0.05)


def check_port(port: int, host: str = _LOOPBACK) -> None:
    if _is_taken(host, port):
        raise BadUsage(f"Port {port} is in use. Stop what is there, or choose another with --port.")


def _is_taken(host: str, port: int) -> bool:
    try:
        with socket.socket() as probe:
            return probe.connect_ex((host, port)) == 0
    except socket.gaierror:
        raise BadUsage(f"--host {host} is not an IPv4 address or a known name. Write it as 0.0.0.0.") from None
