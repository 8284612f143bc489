"""A user's working folder, with settings that point at the sandbox."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal
from fnmatch import fnmatch

import dagster as dg
import tomli_w
from typer.testing import CliRunner

from ad_assets.cli.app import app
from ad_assets.days import DAY, between, today
from ad_assets.engine.planner import SyncRequest
from ad_assets.engine.status.survey import Survey
from ad_assets.lake.findings import Severity
from ad_assets.project import Project

NOON = datetime(2027, 1, 13, 12, tzinfo=UTC)  # a Wednesday, and the same date in all of the sandbox's zones
SOURCES = ("adx", "appsflyer", "amazon")
ONE_REPORT = {"reports": ["sp_campaigns"], "snapshots": []}
RESTATED_AT_WILL = {"largest_fall": 1, "largest_rise": 10**6}
"""`[checks]` for tests of other things, in which a restatement is large and is not to be held."""
MAIN_FIGURES = ("impressions", "clicks", "cost", "sales", "purchases", "units_sold")


def scratch_files(home):
    """But for the one lock that all runs share."""
    return [path.name for path in (home / "scratch").glob("*") if path.name != "sweeping"]


def ago(days):
    return today() - days * DAY


class Site:
    def __init__(self, folder, sandbox):
        self.folder, self.sandbox = folder, sandbox
        folder.mkdir(parents=True)
        self.settings_file = folder / "ad_assets.toml"
        os.environ["AD_ASSETS_CONFIG"] = str(self.settings_file)

    def configure(self, *sources, days=5, **changes):
        """Switches on these sources, and those that `changes` has a section for, from so many days ago."""
        offered = self.sandbox.settings()
        self.settings = {"start_date": ago(days), "ecb_url": offered["ecb_url"]}
        self.settings |= {name: offered[name] for name in SOURCES if name in sources or name in changes}
        return self.change(**changes)

    def change(self, **changes):
        for key, value in changes.items():
            self.settings[key] = self.settings.get(key, {}) | value if isinstance(value, dict) else value
        self.settings_file.write_text(tomli_w.dumps(self.settings))
        return self

    @property
    def project(self):
        return Project.open()

    @property
    def lake(self):
        return self.folder / "lake"

    @property
    def past_days(self):
        """Those that have ended in every zone of the sandbox."""
        return between(self.settings["start_date"], ago(2))

    def cli(self, *arguments, status=0):
        """Runs a command in this process, where `time_machine` reaches it."""
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert "Traceback" not in result.stderr, result.stderr
        assert result.exit_code == status, result.stdout + result.stderr
        return result

    def start(self, *arguments, **options):
        """Starts a command as a process of its own."""
        command = [sys.executable, "-m", "ad_assets.cli", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.folder, **pipes | options)

    def fetch(self, *names, fails=False, **request):
        """A sync without Dagster's bookkeeping. Returns the findings' messages."""
        project, findings = self.project, []
        for group, tables in project.select(names or [source.name for source in project.sources]).items():
            with project.run(group) as run:
                project.sync(run, SyncRequest(tables, **request))
                findings += run.findings
        failures = [finding.message for finding in findings if finding.severity is Severity.FAILED]
        assert fails is None or bool(failures) == fails, failures
        return "\n".join(finding.message for finding in findings)

    def sql(self, query):
        return json.loads(self.cli("sql", query, "--format", "json").stdout, parse_float=Decimal)

    def value(self, query):
        ((value,),) = [row.values() for row in self.sql(query)]
        return value

    def statuses(self, name):
        """By day and account."""
        project = self.project
        table = project.table(name)
        return {(each.day, each.account): each for each in Survey(project.groups[table.source], table).statuses()}

    def states(self, name):
        return {key: status.state for key, status in self.statuses(name).items()}

    def days_in(self, name, state):
        return sorted({day for (day, _), found in self.states(name).items() if found == state})

    def calls(self, routes, status=None):
        """The sandbox's log of the routes that match a glob."""
        return [c for c in self.sandbox.requests if fnmatch(c.route, routes) and status in (None, c.status)]

    def instance(self):
        return dg.DagsterInstance.from_config(str(self.project.settings.home_folder))

    def assert_true(self, name, days=None, accounts=None, only=None, **options):
        """The table's rows and sums equal those that the sandbox computes on its own."""
        days, table = days or self.past_days, self.project.table(name)
        truth = {
            (str(day), key): t for day in days for key, t in self.sandbox.truth(name, day, **options).items() if t.rows
        }
        truth = {key: totals for key, totals in truth.items() if accounts is None or key[1] in accounts}
        assert truth, "the sandbox has nothing to compare with"
        columns = [column for column in next(iter(truth.values())).sums if column in table.by_name]
        columns = [column for column in columns if only is None or column in only]
        sums = "".join(f", sum({column}) AS {column}" for column in columns)
        day, key = "date" if table.partitioned else f"'{days[0]}'", table.account or "currency"
        rows = self.sql(f"SELECT {day} AS day, {key} AS key, count(*) AS n {sums} FROM {name} GROUP BY ALL")
        stored = {
            (row["day"], row["key"]): (row["n"], {column: row[column] for column in columns})
            for row in rows
            if row["day"] in map(str, days) and (accounts is None or row["key"] in accounts)
        }
        assert stored == {key: (t.rows, {column: t.sums[column] for column in columns}) for key, t in truth.items()}, (
            name
        )
