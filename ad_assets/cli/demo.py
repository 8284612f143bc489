"""The command `demo` runs the real product against the sandbox."""

import os
import shutil
import sys
from datetime import date
from pathlib import Path

import tomli_w
from filelock import FileLock, Timeout

from ad_assets.cli.output import say
from ad_assets.cli.report import write_report
from ad_assets.cli.sql import run_query
from ad_assets.cli.sync import sync
from ad_assets.cli.ui import check_port, ui
from ad_assets.days import DAY, between, today
from ad_assets.engine.planner import SyncRequest
from ad_assets.errors import BadUsage
from ad_assets.models.inputs import MONEY
from ad_assets.project import Project
from ad_assets.sandbox import Sandbox
from ad_assets.sandbox.demo import demo_sandbox, demo_settings
from ad_assets.settings import FILE_NAME, FILE_VARIABLE

FOLDER = Path(".ad_assets_demo")
_MARKER = "SIMULATED"
_DAYS = 30
_DAYS_ON_THE_PAGE = 14  # This leaves a period before it to compare with.
_QUESTION = """\
SELECT client, round(sum(spend)) AS spend, round(sum(sales)) AS sales, round(100 * sum(spend) / sum(sales), 1) AS acos
FROM ads.spend WHERE client IS NOT NULL GROUP BY client ORDER BY client"""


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
    os.environ["no_proxy"] = "127.0.0.1"  # The simulated vendors are on this machine.
    say(f"All data is simulated, by vendors on this machine. It is kept in {FOLDER}/.", "demo", "bold cyan")
    with demo_sandbox(folder / "vendors") as sandbox:
        start = today() - _DAYS * DAY
        (folder / FILE_NAME).write_text(tomli_w.dumps({"start_date": start, **demo_settings(sandbox)}), "utf-8")
        os.environ.update(sandbox.environment | {FILE_VARIABLE: str(folder / FILE_NAME)})
        say(f"Syncing {_DAYS} days of three sources, which takes about half a minute.", "demo", "bold cyan")
        _load_early_figures(sandbox, start)
        sandbox.deliver_history(today() - DAY, today())
        if failed := sync(list(Project.open().groups), start, today()):
            return failed
        say(f"What does each client pay for its sales?\n{_QUESTION}", "\ndemo", "bold cyan")
        run_query(_QUESTION, "table")
        write_report(FOLDER / "report.html", None, [], today() - (_DAYS_ON_THE_PAGE - 1) * DAY, None)
        # `make demo` does not put the program on the path.
        program = (
            "ad-assets" if shutil.which("ad-assets") else os.path.relpath(Path(sys.executable).with_name("ad-assets"))
        )
        say(f'Try: {FILE_VARIABLE}={FOLDER / FILE_NAME} {program} sql "FROM ads.daily"', "demo", "bold cyan")
        return ui(port, open_browser=True) if with_ui else 0


def _load_early_figures(sandbox: Sandbox, start: date) -> None:
    """Stores some days as the vendors gave them earlier, as daily syncs would have.

    The page then has restatements, and can compare its days with those before at the same age.
    """
    sandbox.deliver_history(start, today() - 2 * DAY)
    project, a_period_ago = Project.open(), today() - _DAYS_ON_THE_PAGE * DAY
    feeds = [feed for feed in project.models.feeds if feed.kind in MONEY]
    with sandbox.clock_behind(_DAYS_ON_THE_PAGE * DAY):
        _load([feed.table.name for feed in feeds if "sales" in feed.given], between(start, a_period_ago - DAY))
    with sandbox.clock_behind(2 * DAY):
        days = between(today() - 7 * DAY, today() - 5 * DAY)
        _load([*(feed.table.name for feed in feeds), project.models.name], days)


def _load(names: list[str], days: list[date]) -> None:
    project = Project.open()
    for group, tables in project.select(names).items():
        with project.run(group) as run:
            project.sync(run, SyncRequest(tables, days))
