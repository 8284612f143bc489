"""Turns what is wanted from Amazon into jobs: which API, which ranges, which accounts together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import cast

from ad_assets.days import DAY, today
from ad_assets.engine.events import Event, WorkItem
from ad_assets.engine.reports.job import Job, Tickets
from ad_assets.errors import Problem
from ad_assets.lake.ledger import fingerprint
from ad_assets.lake.table import Table
from ad_assets.sources.amazon.api.advertisers import Marketplace, list_marketplaces
from ad_assets.sources.amazon.api.client import Login, Refused
from ad_assets.sources.amazon.api.profiles import DSP, Profile
from ad_assets.sources.amazon.catalogue import report_of
from ad_assets.sources.amazon.entities.exports import ExportJob, PortfoliosJob
from ad_assets.sources.amazon.entities.tables import PORTFOLIOS, SNAPSHOTS
from ad_assets.sources.amazon.policies import ReportPolicy
from ad_assets.sources.amazon.reports import v3
from ad_assets.sources.amazon.reports.refusals import Refusals
from ad_assets.sources.amazon.reports.v1.job import V1Access, V1Job
from ad_assets.sources.amazon.reports.v1.planner import V1Planner, without_v1
from ad_assets.sources.amazon.reports.v1.quota import Quota
from ad_assets.sources.amazon.reports.v2 import LEGACY, LegacyJob, list_legacy_campaigns, nothing_ran
from ad_assets.sources.amazon.timetable import Timetable
from ad_assets.threads import side_by_side

_EXPORTS = {entity.table: entity for entity in SNAPSHOTS.values()}


class Orders:
    """One round of jobs, and what it leaves to the next."""

    def __init__(self, timetable: Timetable, tickets: Tickets, refusals: Refusals) -> None:
        self._timetable, self._tickets, self._refusals = timetable, tickets, refusals
        self._accounts, self._lake, self._settings = timetable.accounts, timetable.lake, timetable.accounts.settings
        self._quotas: dict[str, Quota] = {}
        self._v3_from: dict[Table, date] = {}
        self.events: list[Event] = []
        """These were found out without a job."""
        self.too_old_for_v3: list[WorkItem] = []
        self.too_large: list[WorkItem] = []
        self.overtaken: list[WorkItem] = []
        """This work has given way to the money of a day that closed meanwhile."""

    def jobs(self, work: Sequence[WorkItem]) -> list[Job]:
        dated: list[tuple[date, Job]] = []
        legacy: dict[str, WorkItem] = {}
        by_v1: dict[Login, list[WorkItem]] = {}
        for item in work:
            try:
                login, profile = self._accounts.reach(item.account, item.table)
            except Problem as problem:
                self.events.append(item.failed(problem))
                continue
            if item.table is PORTFOLIOS.table:
                dated.append((date.min, PortfoliosJob(login, profile, item)))
            elif item.table in _EXPORTS:
                dated.append((date.min, ExportJob(login, profile, _EXPORTS[item.table], item)))
            elif item.table is LEGACY.table:
                legacy[item.account] = item
            else:
                by_v3, older = split_by_api(item)
                dated += [(item.policy.expires(job.span[0]), job) for job in self._v3_jobs(login, profile, by_v3)]
                if older.days:
                    by_v1.setdefault(login, []).append(older)
        by_v2 = side_by_side(lambda account: self._v2_jobs(legacy[account]), legacy)
        return [
            *(job for _, job in sorted(dated, key=lambda pair: pair[0])),
            *(job for jobs in by_v2.values() for job in jobs),
            *sorted(
                (job for login, of_login in by_v1.items() for job in self._v1_jobs(login, of_login)),
                key=lambda job: job.batch.priority,  # Logins may share a client id, and so a queue.
            ),
        ]

    def _v3_jobs(self, login: Login, profile: Profile, item: WorkItem) -> Iterator[Job]:
        series = fingerprint("v3", item.table.name, item.account, item.policy.input_hash)
        for span in self._tickets.spans(series, [item], v3.LONGEST_REPORT_DAYS):
            yield v3.V3Job(login, profile, item, series, span, self._refusals, self._too_old)

    def _v2_jobs(self, item: WorkItem) -> list[Job]:
        login, profile = self._accounts.reach(item.account, item.table)
        campaigns, last_day, moment = None, date.max, login.now()
        try:
            if not profile.has_only_reports:  # Such a user may not list campaigns, so all of v2's rows are kept.
                last_days = list_legacy_campaigns(login, profile)
                campaigns, last_day = sorted(last_days), max(last_days.values(), default=date.min)
        except Problem as problem:
            if not (isinstance(problem, Refused) and self._refusals.note(item, problem)):
                self.events.append(item.failed(problem))
            return []
        if idle := [day for day in item.days if day > last_day]:
            self.events.append(nothing_ran(replace(item, days=idle), profile, moment))
        days = (day for day in reversed(item.days) if day <= last_day)
        return [LegacyJob(login, profile, item, day, campaigns, self._refusals) for day in days]

    def _v1_jobs(self, login: Login, work: list[WorkItem]) -> Iterator[V1Job]:
        """Each account is asked for in one region only, since a global one spans them all."""
        marketplaces = self._marketplaces(login, work)

        def account_of(profile_id: str) -> str:
            return marketplaces[profile_id].account if profile_id in marketplaces else profile_id

        quota = self._quotas.setdefault(login.client_id, Quota(self._lake, login.client_id, self._settings))
        quota.kept_for_money += self._timetable.money_reports(login.reference, account_of)
        api = V1Access(login, quota, self._accounts.profiles, marketplaces)
        next_close = self._timetable.next_close(login.reference)
        planner = V1Planner(self._lake, self._timetable.learnt, login, next_close, self.overtaken, self.too_large)
        for batch in planner.batches([item for item in work if item.account in marketplaces], account_of):
            yield V1Job(api, batch, planner)

    def _marketplaces(self, login: Login, work: list[WorkItem]) -> dict[str, Marketplace]:
        profiles = {item.account: self._accounts.profiles[item.account] for item in work}
        known = {each: Marketplace(each, "") for each, profile in profiles.items() if profile.account_type == DSP}
        problem = Problem(
            "Reporting v1 lists no advertiser account for it. Check the login's rights in Amazon's console."
        )
        try:
            for region in dict.fromkeys(profile.region for profile in profiles.values()):
                if not profiles.keys() <= known.keys():
                    known = list_marketplaces(login, region) | known
        except Problem as error:
            problem = error
        for item in (item for item in work if item.account not in known):
            self.events.append(without_v1(self._timetable.learnt, item, problem))
        return known

    def _too_old(self, item: WorkItem, oldest: date) -> None:
        self.too_old_for_v3.append(item.within(date.min, oldest - DAY))
        self._v3_from[item.table] = oldest = max(oldest, self._v3_from.get(item.table, oldest))
        self._timetable.learnt.learn(f"retention {report_of(item.table).name}", (today() - oldest).days)


def split_by_api(item: WorkItem) -> tuple[WorkItem, WorkItem]:
    """Returns a report's days that v3 serves, and those that are left to v1."""
    by_v3 = cast(ReportPolicy, item.policy).by_v3
    return (
        replace(item, days=[day for day in item.days if by_v3(day)]),
        replace(item, days=[day for day in item.days if not by_v3(day)]),
    )
