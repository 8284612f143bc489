"""The `ad-assets` command. Results go to standard output, and messages to standard error."""

import gc
import io
import os
import signal
import sys
from contextlib import suppress
from importlib.metadata import entry_points

from ad_assets.interrupts import hide_logged_interrupts


class _WithoutPandas:
    """Hides pandas. No command needs it, but pyarrow would spend 0.3 s on importing it."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def main() -> None:
    gc.set_threshold(50_000)  # By default, Dagster's import alone sets off hundreds of collections.
    if not entry_points(group="ad_assets.sources"):  # Another package's source may need pandas.
        sys.meta_path.insert(0, _WithoutPandas())
    from ad_assets.cli.app import app

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # An ASCII terminal cannot show "Crème".
    # A shell's background job starts deaf to SIGINT, and Dagster gives SIGTERM the same handler after each run.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    hide_logged_interrupts()
    try:
        app()
    except SystemExit as end:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        # All is cleaned up by now. A usual exit would still wait for threads that a silent vendor holds.
        os._exit(end.code if isinstance(end.code, int) else 1)
