"""Which tables each profile has, and the policy by which each is fetched."""

from collections.abc import Callable, Iterator
from datetime import date, datetime
from functools import cached_property

from ad_assets.days import DAY, today
from ad_assets.engine.policy import FetchPolicy
from ad_assets.engine.states import State
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import fingerprint
from ad_assets.lake.table import Table
from ad_assets.sources.amazon.api.accounts import Accounts
from ad_assets.sources.amazon.api.profiles import DSP, Profile
from ad_assets.sources.amazon.catalogue import ReportType, report_of, report_types
from ad_assets.sources.amazon.entities.tables import PORTFOLIOS, SNAPSHOTS
from ad_assets.sources.amazon.policies import (
    V3_SHUTDOWN,
    LearntLimits,
    PortfolioPolicy,
    ProfilePolicy,
    ReportPolicy,
    SnapshotPolicy,
)
from ad_assets.sources.amazon.reports.v1.budget import Demand
from ad_assets.sources.amazon.reports.v1.fields import v1_fields
from ad_assets.sources.amazon.reports.v2 import LEGACY, left_out_by_v1, short_before_v2

RARE_REPORTS = ("sb_legacy_campaigns", "st_campaigns", "dsp_campaigns")
"""Few profiles have these kinds of money."""


class Timetable:
    """The tables and fetch policies of each profile, by the settings and Amazon's limits. It asks Amazon nothing."""

    def __init__(self, accounts: Accounts, lake: Lake, with_rows: Callable[[Table], set[str]]) -> None:
        self.accounts, self.lake, self._settings, self.with_rows = accounts, lake, accounts.settings, with_rows

    @cached_property
    def learnt(self) -> LearntLimits:
        return LearntLimits(self.lake)

    def chosen(self, profile_id: str) -> list[Table]:
        """Returns the tables that the settings choose, whatever kind of profile it turns out to be."""
        if (chosen := self._settings.of_profile(profile_id)) is None:
            return []
        reports, snapshots = chosen
        return [
            PORTFOLIOS.table,
            *(report_types()[name].table for name in reports),
            *(SNAPSHOTS[name].table for name in snapshots),
        ]

    def tables_of(self, profile: Profile) -> list[Table]:
        """Returns the profile's tables. It has none once its login or region has left the settings."""
        settings = self._settings
        is_reached = profile.login in settings.logins and profile.region in settings.regions
        return self.chosen_for(profile) if is_reached and profile.has_ads else []

    def chosen_for(self, profile: Profile) -> list[Table]:
        def applies(table: Table) -> bool:
            if report := report_types().get(table.short_name):
                return (report.family == DSP) == (profile.account_type == DSP)
            return not profile.has_only_reports

        return [table for table in self.chosen(profile.profile_id) if applies(table)]

    def policies(self, table: Table) -> Iterator[FetchPolicy]:
        known = self.accounts.profiles
        profiles = [profile for profile in known.values() if table in self.tables_of(profile)]
        # Until a login has answered once, it stands for its profiles, so that no day passes for complete.
        if any(table in self.chosen(each) for each in ("", *self._settings.profiles) if each not in known):
            profiles += [
                Profile(profile_id=each, currency="", time_zone="") for each in self.accounts.unheard_of(table)
            ]
        is_report = table.short_name in report_types()
        make = self._report_policies(report_of(table)) if is_report and profiles else None
        for profile in profiles:
            shared = self._shared(profile)
            entity_policy = SnapshotPolicy if table.partitioned else PortfolioPolicy
            yield make(profile, shared) if make else entity_policy(**shared)

    def money_reports(self, login: str, account_of: Callable[[str], str]) -> int:
        """Returns how many v1 reports a day the login needs for money."""
        demand = self._demand(login, account_of)
        is_tight = self._demand(login).is_tight(self._settings.v1_reports_per_day)
        return demand.money_at_once if is_tight else demand.money_by_zone

    def next_close(self, login: str) -> datetime:
        """Returns when the next day will have closed in all the login's time zones."""
        policy = ProfilePolicy(zone=self._demand(login).last_zone, moment=self.accounts.now())
        return policy.opening(policy.reporting_day + DAY)

    def _shared(self, profile: Profile) -> dict:
        return {
            "account": profile.profile_id,
            "zone": profile.zone,
            "moment": self.accounts.now(),
            "last_day": date.max if profile.active else profile.last_seen,
            "placeholder": not profile.login,
        }

    def _report_policies(self, report: ReportType) -> Callable[[Profile, dict], ReportPolicy]:
        settings, uses_v3 = self._settings, self._uses_v3(report)
        has_v1 = bool(v1_fields(report, 14)) and settings.api != "v3"
        learnt = self.learnt.get(f"retention {report.name}")
        retention = report.retention_days if learnt is None else learnt
        demands = {} if uses_v3 or report.family == DSP else {login: self._demand(login) for login in settings.logins}
        out_of_reach = self._out_of_reach(report)

        def make(profile: Profile, shared: dict) -> ReportPolicy:
            demand = demands.get(profile.login)
            waits = demand and (not report.is_money or demand.is_tight(settings.v1_reports_per_day))
            return ReportPolicy(
                input_hash=fingerprint(settings.columns_of(report), profile.time_zone, profile.currency),
                lookback_days=settings.lookback_days,
                v3_retention_days=retention if uses_v3 else None,
                uses_v1=has_v1 and not (uses_v3 and self.learnt.get(f"no v1 {profile.profile_id}")),
                closing_zone=demand.last_zone if demand and waits and has_v1 and profile.active else None,
                out_of_reach=out_of_reach(profile.profile_id),
                **shared,
            )

        return make

    def _out_of_reach(self, report: ReportType) -> Callable[[str], State | None]:
        """Few profiles have the rare kinds of money. The others' days are whole without them."""
        if report.name not in RARE_REPORTS:
            return lambda _: None
        with_rows = self.with_rows(report.table)
        if report is not LEGACY or not with_rows:
            return lambda account: None if account in with_rows else State.UNAVAILABLE
        # Before v2's first day and after its last, that money is either in v1's sb_campaigns or nowhere.
        short = short_before_v2(self.lake) if self._uses_v3(report) else left_out_by_v1(self.lake)
        return lambda account: None if account in short else State.ENDED if account in with_rows else State.UNAVAILABLE

    def _uses_v3(self, report: ReportType) -> bool:
        """Tells whether the report comes from v3, or from v2, which ends with it."""
        api = self._settings.api
        only_v3 = not v1_fields(report, 14)
        return report.api != "v1" and (api == "v3" or (today() < V3_SHUTDOWN and (api == "auto" or only_v3)))

    def _demand(self, login: str, account_of: Callable[[str], str] = str) -> Demand:
        daily = {r.table: r for r in report_types().values() if v1_fields(r, 14) and not self._uses_v3(r)}
        profiles = (each for each in self.accounts.profiles.values() if each.login == login and each.active)
        return Demand.of(
            ((each, [daily[t] for t in self.tables_of(each) if t in daily]) for each in profiles), account_of
        )
