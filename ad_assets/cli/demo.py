"""`demo`: the production path, against the sandbox."""

import os
import shutil
import sys
from pathlib import Path

import tomli_w
from filelock import FileLock, Timeout

from ad_assets.cli.output import say
from ad_assets.cli.report import write_report
from ad_assets.cli.sql import run_query
from ad_assets.cli.sync import sync
from ad_assets.cli.ui import check_port, ui
from ad_assets.days import DAY, today
from ad_assets.errors import BadUsage
from ad_assets.sandbox import Sandbox, World
from ad_assets.settings import FILE_NAME, FILE_VARIABLE

FOLDER = Path(".ad_assets_demo")
_MARKER = "SIMULATED"
_DAYS = 30
_TOTALS = r"""
    SELECT count(*) AS complete_days, sum(COLUMNS('spend|ad_revenue|attributed_sales'))::DECIMAL(18, 2) AS '\0',
        currency
    FROM ads.daily WHERE complete GROUP BY currency
"""


def demo(with_ui: bool, port: int) -> int:
    if with_ui:
        check_port(port)
    folder = FOLDER.absolute()
    if folder.exists() and not (folder / _MARKER).exists():
        raise BadUsage(f"{folder} was not made by the demo, which would empty it. Move it, or run the demo elsewhere.")
    folder.mkdir(exist_ok=True)
    (folder / _MARKER).touch()
    try:
        with FileLock(folder / "demo.lock", timeout=0):
            return _run(folder, with_ui, port)
    except Timeout:
        raise BadUsage(f"Another demo is running in {folder}. Stop it first.") from None


def _run(folder: Path, with_ui: bool, port: int) -> int:
    for earlier in (path for path in folder.iterdir() if path.is_dir()):
        shutil.rmtree(earlier)
    # None of the user's own settings may lead simulated data into a real lake, database or instance.
    for name in [name for name in os.environ if name.upper().startswith("AD_ASSETS_") or name == "DAGSTER_HOME"]:
        del os.environ[name]
    say(f"All data is simulated, by vendors on this machine. It is kept in {FOLDER}/.", "demo", "bold cyan")
    with Sandbox(folder / "vendors", World()) as sandbox:
        start = today() - _DAYS * DAY
        (folder / FILE_NAME).write_text(tomli_w.dumps({"start_date": start, **sandbox.settings()}), "utf-8")
        os.environ.update(sandbox.environment | {FILE_VARIABLE: str(folder / FILE_NAME)})
        say(f"Syncing {_DAYS} days of three sources, which takes about half a minute.", "demo", "bold cyan")
        sandbox.deliver_history(start, today())
        if failed := sync([], None, None, [], accept_empty=False):
            return failed
        print()
        run_query(_TOTALS, "table")
        write_report(FOLDER / "report.html", [], None, None)
        # `make demo` does not put the program on the path.
        program = (
            "ad-assets" if shutil.which("ad-assets") else os.path.relpath(Path(sys.executable).with_name("ad-assets"))
        )
        say(f'Try: {FILE_VARIABLE}={FOLDER / FILE_NAME} {program} sql "FROM ads.daily"', "demo", "bold cyan")
        return ui(port, open_browser=True) if with_ui else 0
