"""Serve the simulated vendors until interrupted, for trying things by hand."""

import argparse
import contextlib
import shlex
import threading
from datetime import timedelta
from pathlib import Path

import tomli_w

from ad_assets.sandbox import Sandbox, clock

HISTORY_DAYS = 30


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ad_assets.sandbox", description=__doc__)
    parser.add_argument("folder", type=Path, help="where AppsFlyer's deliveries are written")
    today = clock.now().date()
    first = today - timedelta(days=HISTORY_DAYS)
    with Sandbox(parser.parse_args().folder) as sandbox, contextlib.suppress(KeyboardInterrupt):
        sandbox.deliver_history(first, today)
        print("# For ad_assets.toml:")
        print(tomli_w.dumps({"start_date": first} | sandbox.settings()))
        print("# For the shell. These secrets open nothing but this sandbox:")
        for name, secret in sandbox.environment.items():
            print(f"export {name}={shlex.quote(secret)}")
        print(f"\n# Serving simulated data at {sandbox.url}. Ctrl-C stops it.", flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
