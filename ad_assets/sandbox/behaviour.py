"""How the vendors behave. Every field may be changed while the sandbox runs; None means no limit."""

from dataclasses import dataclass, field
from datetime import date


@dataclass(frozen=True)
class Quota:
    """What Amazon's Reporting API v1 allows each client id."""

    in_progress: int | None = None
    per_second: int | None = None
    per_day: int | None = None


REAL_V1_QUOTA = Quota(in_progress=1, per_second=1, per_day=100)


@dataclass(slots=True)
class Behaviour:
    """The vendors' durations, limits and standing refusals."""

    latency_seconds: float = 0
    report_seconds: float = 0
    # The key is a network code or a profile id.
    report_seconds_by_account: dict[str, float] = field(default_factory=dict)
    requests_per_second: int | None = None  # It holds for each network, and for each client id in each region.
    token_seconds: int = 3600
    link_seconds: float = 3600
    page_size: int | None = None  # This caps a page below what the client asks for.

    api_disabled: bool = False
    unknown_networks: set[str] = field(default_factory=set)  # The service account is not their user.
    empty_networks: set[str] = field(default_factory=set)  # It lacks rights there, so reports are empty.

    dead_logins: set[str] = field(default_factory=set)  # These client ids have had their first refresh token revoked.
    reports_in_flight: int | None = None  # This limits v3 reports, for each client id in each region.
    exports_in_flight: int | None = 5  # It holds for each client id and kind of export.
    refused_columns: set[str] = field(default_factory=set)  # These are v3 columns and v1 fields.
    retention_days: dict[str, int] = field(default_factory=dict)  # The key is a reportTypeId.
    # v3 gives this status and these words for a product that a profile lacks.
    product_refusal: tuple[int, str] | None = None
    largest_export: int | None = None  # One with more entities times out.
    v3_last_day: date = date(2027, 6, 30)  # It is also v2's last day.
    v1_has_legacy: bool = True  # Nobody knows whether v1 reports on legacy Sponsored Brands campaigns.
    v1_refused_accounts: set[str] = field(default_factory=set)  # These are listed, and still not authorised.
    v1_most_account_days: int = 600  # A report with more fails as too large.
    v1_quota: Quota = Quota()
    v1_part_rows: int = 100  # Each part of a partitioned format has so many rows.
