"""The answers that the command line gives in advance."""

from dataclasses import dataclass

from ad_assets.errors import BadUsage


@dataclass(frozen=True, kw_only=True)
class Flags:
    adx_key: str | None
    networks: list[str]
    appsflyer: str | None
    amazon_logins: list[str]
    profiles: list[str]
    reports: list[str]
    snapshots: list[str]
    start_date: str | None
    lake: str | None
    currency: str | None
    postgres: str | None
    force: bool
    renew: bool
    interactive: bool

    def check(self) -> None:
        """Once a source is named the others are left out, so their choices would be lost."""
        if not (self.adx_key or self.appsflyer or self.amazon_logins):
            return
        if self.networks and not self.adx_key:
            raise BadUsage("--network is for AdX. Add --adx-key.")
        if (self.profiles or self.reports or self.snapshots) and not self.amazon_logins:
            raise BadUsage("--profile, --report and --snapshot are for Amazon. Add --amazon-login.")
