"""Turns what is wanted from Amazon into jobs: which API, which ranges, which accounts together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import groupby
from typing import cast

from ad_assets.days import today
from ad_assets.engine.jobs import Job, Tickets
from ad_assets.engine.source import WorkItem
from ad_assets.errors import Problem
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import fingerprint
from ad_assets.lake.table import Table
from ad_assets.sources.amazon import v1, v3
from ad_assets.sources.amazon.accounts import Accounts
from ad_assets.sources.amazon.catalogue import report_types
from ad_assets.sources.amazon.client import Refused
from ad_assets.sources.amazon.entities import PORTFOLIOS, SNAPSHOTS
from ad_assets.sources.amazon.exports import ExportJob, PortfoliosJob
from ad_assets.sources.amazon.policies import Learnt, ReportPolicy
from ad_assets.sources.amazon.v1_api import V1, Marketplace, Quota

_EXPORTS = {entity.table: entity for entity in SNAPSHOTS.values()}


class Orders:
    def __init__(self, accounts: Accounts, learnt: Learnt, tickets: Tickets, lake: Lake) -> None:
        self._accounts, self._learnt, self._tickets, self._lake = accounts, learnt, tickets, lake
        self._settings = accounts.settings
        self._quotas: dict[str, Quota] = {}
        self.findings: list[Finding] = []
        self.cut_short: dict[Table, date] = {}
        """The oldest day that v3 turned out to serve, where that is later than was thought."""

    def jobs(self, work: Sequence[WorkItem]) -> list[Job]:
        dated: list[tuple[date, Job]] = []
        by_v1: dict[str, list[WorkItem]] = {}
        for item in work:
            try:
                login, profile = self._accounts.reach(item.account)
            except Problem as problem:
                self.findings.append(item.failed(problem))
                continue
            if item.table is PORTFOLIOS.table:
                dated.append((date.min, PortfoliosJob(login, profile, item)))
            elif item.table in _EXPORTS:
                dated.append((date.min, ExportJob(login, profile, _EXPORTS[item.table], item)))
            else:
                by_v3 = cast(ReportPolicy, item.policy).by_v3
                dated += [(item.policy.expires(job.span[0]), job) for job in self._v3_jobs(_only(item, by_v3))]
                if (rest := _only(item, lambda day, by_v3=by_v3: not by_v3(day))).days:  # type: ignore[misc]
                    by_v1.setdefault(login.reference, []).append(rest)
        v1_jobs = [job for of_login in by_v1.values() for job in self._v1_jobs(of_login)]
        # Under v1's quota the newest days go first, or two years of history would starve them.
        return [job for _, job in sorted(dated, key=lambda pair: pair[0])] + sorted(
            v1_jobs, key=lambda job: job.span[1], reverse=True
        )

    def _v3_jobs(self, item: WorkItem) -> Iterator[Job]:
        login, profile = self._accounts.reach(item.account)
        report, columns = report_types()[item.table.short_name], self._columns(item.table)
        series = fingerprint("v3", item.table.name, item.account, item.policy.input_hash)
        too_old = partial(self._too_old, item.table)
        for span in self._tickets.spans(series, [item], v3.LONGEST_REPORT_DAYS):
            yield v3.V3Job(login, profile, report, item, series, span, columns, too_old)

    def _v1_jobs(self, work: list[WorkItem]) -> Iterator[Job]:
        """For one login. Each account is asked for in one region only, since a global one spans them all."""
        login = self._accounts.reach(work[0].account)[0]
        profiles = {item.account: self._accounts.reach(item.account)[1] for item in work}
        quota = Quota(self._lake, login.client_id, self._settings.v1_reports_per_day, self._settings.poll_seconds)
        api = V1(login, self._quotas.setdefault(login.client_id, quota))
        known: dict[str, Marketplace] = {}
        problem = Problem(
            "Reporting v1 lists no advertiser account for it. Check the login's rights in Amazon's console."
        )
        try:
            for region in dict.fromkeys(profile.region for profile in profiles.values()):
                if not profiles.keys() <= known.keys():
                    known = api.marketplaces(region) | known
        except Problem as error:
            problem = error
        for item in (item for item in work if item.account not in known):
            self._without_v1(item, problem)
        accounts = sorted({known[profile_id].account for profile_id in profiles if profile_id in known})

        def group(item: WorkItem) -> tuple[str, int]:
            return item.table.name, accounts.index(known[item.account].account) // v1.ACCOUNTS_IN_A_REPORT

        for key, together in groupby(sorted((item for item in work if item.account in known), key=group), group):
            members = [(item, profiles[item.account], known[item.account]) for item in together]
            table = members[0][0].table
            series = fingerprint("v1", login.reference, key, self._columns(table))
            for span in self._tickets.spans(series, [item for item, _, _ in members], v1.LONGEST_REPORT_DAYS):
                report = report_types()[table.short_name]
                yield v1.V1Job(api, members, report, series, span, self._columns(table))

    def _without_v1(self, item: WorkItem, problem: Problem) -> None:
        """While v3 lives, a login without v1 merely has less history."""
        only_history = cast(ReportPolicy, item.policy).v3_retention_days is not None
        if only_history and (type(problem) is Problem or isinstance(problem, Refused)):
            self._learnt.learn(f"no v1 {item.account}", 1)
            self._warn(
                item.table,
                f"Days that v3 no longer keeps are not fetched for profile {item.account}. {problem}",
            )
        else:
            self.findings.append(item.failed(f"Profile {item.account}: {problem}"))

    def _columns(self, table: Table) -> list[str]:
        return report_types()[table.short_name].requested(self._settings.columns.get(table.short_name))

    def _warn(self, table: Table, message: str) -> None:
        self.findings.append(Finding.of(Severity.WARNING, message, table))

    def _too_old(self, table: Table, oldest: date) -> None:
        self.cut_short[table] = max(oldest, self.cut_short.get(table, oldest))
        self._learnt.learn(f"retention {table.short_name}", (today() - self.cut_short[table]).days)
        self._warn(table, f"Reporting v3 keeps this report only from {oldest}.")


def _only(item: WorkItem, keep: Callable[[date], bool]) -> WorkItem:
    return replace(item, days=[day for day in item.days if keep(day)])
