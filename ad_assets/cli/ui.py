"""`ui`."""

import os
import signal
import socket
import subprocess
import sys
import webbrowser
from contextlib import suppress

from ad_assets.cli.output import say
from ad_assets.errors import BadUsage
from ad_assets.orchestration.instance import open_instance
from ad_assets.project import Project
from ad_assets.settings import FILE_VARIABLE, settings_path

_HOST = "127.0.0.1"
_STOP_SECONDS = 30


def ui(port: int, open_browser: bool = False) -> int:
    project = Project.open()
    check_port(port)
    with open_instance(project):
        home = project.settings.home_folder
    # Under the same location name as `dg dev` and workspace.yaml, so that all share the sensors' state.
    workspace = home / "workspace.yaml"
    workspace.write_text(
        "load_from:\n- python_module: {module_name: ad_assets.definitions, location_name: ad_assets}\n"
    )
    environment = os.environ | {
        "DAGSTER_HOME": str(home),
        FILE_VARIABLE: str(settings_path().absolute()),
        "PYTHONWARNINGS": "ignore:Function `dev_command`",
    }
    command = [
        sys.executable,
        "-m",
        "dagster",
        "dev",
        "-w",
        str(workspace),
        "-h",
        _HOST,
        "-p",
        str(port),
        "--log-level",
        "warning",
    ]
    signal.signal(signal.SIGHUP, signal.default_int_handler)  # a closed terminal stops Dagster too
    # In a group of its own, so that it gets one signal, from us, and leaves nothing behind.
    dagster = subprocess.Popen(command, env=environment, cwd=home, start_new_session=True, preexec_fn=_heed_interrupts)
    try:
        while not _is_taken(port):
            with suppress(subprocess.TimeoutExpired):
                return dagster.wait(0.2) and 1
        say(f"Dagster is at http://{_HOST}:{port}/assets. Ctrl-C stops it.")
        if open_browser and sys.stdout.isatty() and (sys.platform != "linux" or "DISPLAY" in os.environ):
            webbrowser.open(f"http://{_HOST}:{port}/assets")
        return dagster.wait() and 1
    except KeyboardInterrupt:
        dagster.send_signal(signal.SIGINT)
        say("Stopping Dagster.")
        with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            dagster.wait(_STOP_SECONDS)
        return 0
    finally:
        with suppress(ProcessLookupError):
            os.killpg(dagster.pid, signal.SIGKILL)


def check_port(port: int) -> None:
    if _is_taken(port):
        raise BadUsage(f"Port {port} is in use. Stop what is there, or choose another with --port.")


def _is_taken(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def _heed_interrupts() -> None:
    """A shell's background job inherits a deaf ear for them."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
