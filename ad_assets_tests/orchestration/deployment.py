"""A site's Dagster, with the test in the place of the daemon and the UI."""

from collections import defaultdict
from datetime import UTC, date, datetime, time

import dagster as dg

from ad_assets import build_definitions
from ad_assets.days import now
from ad_assets.orchestration.instance import prepare_home
from ad_assets.orchestration.names import asset_key, named
from ad_assets.orchestration.resources import CONNECTIONS

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
START = date(2027, 2, 17)
"""The tests' own today, far from a month's end, a change of clocks and the end of Amazon's v3."""


def at(day, hour, minute=0):
    return datetime.combine(day, time(hour, minute), UTC)


def spoil(*days):
    """An `edit` for the sandbox, after which these days have a count that is no number."""

    def edit(rows):
        for row in rows:
            if str(row["date"]) in map(str, days):
                row["clicks"] = 0.5

    return edit


def times(factor, *days):
    """An `edit` that multiplies these days' cost."""

    def edit(rows):
        for row in rows:
            if str(row["date"]) in map(str, days):
                row["cost"] *= factor

    return edit


def without(day):
    return lambda rows: [row for row in rows if str(row["date"]) != str(day)]


class Deployment:
    def __init__(self, site, definitions=None):
        prepare_home(site.project.settings.home_folder)
        self.site, self.instance = site, site.instance()
        self.definitions = definitions or build_definitions()
        self.repository = self.definitions.get_repository_def()
        self._cursors, self._run_keys = {}, set()

    def tick(self, name):
        """Evaluates a sensor or schedule, and returns the runs that the daemon would launch."""
        name, shared = named(name), {"instance": self.instance, "repository_def": self.repository}
        shared["resources"] = {key: self.definitions.resources[key] for key in CONNECTIONS}
        if self.repository.has_schedule_def(name):
            automation = self.repository.get_schedule_def(name)
            context = dg.build_schedule_context(scheduled_execution_time=now(), **shared)
        else:
            automation = self.repository.get_sensor_def(name)
            context = dg.build_sensor_context(cursor=self._cursors.get(name), **shared)
        with context:
            result = automation.evaluate_tick(context)
        self._cursors[name], self.skip_message = getattr(result, "cursor", None), result.skip_message
        new = [request for request in result.run_requests if (name, request.run_key) not in self._run_keys]
        return [(name, automation.job_name, request) for request in new]

    def tick_and_run(self, *names):
        results = []
        for name in names:
            for automation, job, request in self.tick(name):
                self._run_keys.add((automation, request.run_key))
                results.append(self._execute(job, request.tags, asset_selection=request.asset_selection))
        return results

    def tick_all(self):
        """Schedules first, then the sources' sensors, the models' and the alerts'."""
        automations = [*self.repository.schedule_defs, *self.repository.sensor_defs]
        names = [each.name.removeprefix(named("")) for each in automations]
        return self.tick_and_run(*sorted(names, key=lambda name: ("alerts" in name, name == "ads_changes")))

    def materialize(self, names, first=None, last=None, config=None, tags=None):
        """As the UI does. No names means all assets."""
        selection = [asset_key(name) for name in names] or None
        return self._execute("__ASSET_JOB", _range(first, last) | (tags or {}), config, asset_selection=selection)

    def check(self, name, first=None, last=None):
        checks = {dg.AssetCheckKey(asset_key(name), c.value) for c in self.site.project.table(name).checks}
        job = self.repository.get_job("__ASSET_JOB")
        alone = job.get_subset(asset_selection=set(), asset_check_selection=checks)
        return alone.execute_in_process(QUIET, self.instance, raise_on_error=False, tags=_range(first, last))

    def days(self, name):
        """By the colour that the UI gives them."""
        partitions = self._partitions(name)
        keys = partitions.get_partition_keys()
        colours = defaultdict(list)
        statuses = self.instance.get_status_by_partition(asset_key(name), keys, partitions) or dict.fromkeys(keys)
        for key, status in statuses.items():
            colour = {"MATERIALIZED": "green", "FAILED": "red"}[status.value] if status else "grey"
            colours[colour].append(date.fromisoformat(key))
        return dict(colours)

    def checks(self, name, check):
        """Days by the check's status."""
        key = dg.AssetCheckKey(asset_key(name), check)
        state = self.instance.event_log_storage.get_asset_check_state([(key, self._partitions(name))])[key]
        return {
            status.value.lower(): sorted(map(date.fromisoformat, days.subset_value.get_partition_keys()))
            for status, days in state.subsets.items()
            if not days.is_empty
        }

    def metadata(self, name, day):
        of_day = dg.AssetRecordsFilter(asset_key(name), asset_partitions=[str(day)])
        (record,) = self.instance.fetch_materializations(of_day, limit=1).records
        return {label: entry.value for label, entry in record.asset_materialization.metadata.items()}

    def cause(self, name, check, day):
        """What a day's last evaluation of a check says."""
        history = self.instance.event_log_storage.get_asset_check_execution_history(
            dg.AssetCheckKey(asset_key(name), check), limit=999
        )
        last = next(record for record in history if record.partition == str(day))
        return " ".join(entry.value for entry in last.evaluation.metadata.values() if isinstance(entry.value, str))

    def log(self, result):
        return "\n".join(
            entry.user_message for entry in self.instance.all_logs(result.run_id) if not entry.dagster_event
        )

    def _partitions(self, name):
        return self.repository.asset_graph.get(asset_key(name)).partitions_def

    def _execute(self, job, tags, config=None, **selection):
        return self.repository.get_job(job).execute_in_process(
            QUIET | (config or {}), self.instance, raise_on_error=False, tags=tags, **selection
        )


def failures(results):
    events = [event for result in results for event in result.get_step_failure_events()]
    return [event.step_failure_data.error.to_string() for event in events]


def recorded_days(result, name):
    events = [event.materialization for event in result.get_asset_materialization_events()]
    return sorted(date.fromisoformat(each.partition) for each in events if each.asset_key == asset_key(name))


def reports_asked(sandbox):
    routes = ("adx.reports.run", "amazon.v3.create", "amazon.v1.create", "amazon.exports.create")
    return sum(len(sandbox.calls(route)) for route in routes)


def _range(first, last):
    if last:
        prefix = "dagster/asset_partition_range"
        return {f"{prefix}_start": str(first), f"{prefix}_end": str(last)}
    return {"dagster/partition": str(first)} if first else {}
