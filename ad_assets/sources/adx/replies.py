"""Google's replies, and what its refusals mean."""

from collections.abc import Iterator

import msgspec

from ad_assets.credentials import scrub
from ad_assets.engine.reports.calls import JobFailed, LoginDead, Throttled
from ad_assets.errors import Problem, Transient
from ad_assets.http import Reply

_LONGEST_REASON = 600


class _Violation(msgspec.Struct):
    field: str = ""
    description: str = ""
    reason: str = ""


class _Detail(msgspec.Struct, rename="camel"):
    reason: str = ""
    field_violations: list[_Violation] = []


class _Error(msgspec.Struct):
    message: str = ""
    details: list[_Detail] = []


class _Refusal(msgspec.Struct):
    error: _Error


def explain(reply: Reply, code: str, about_reports: bool, service_account: str) -> Problem:
    status, reasons = reply.status, "; ".join(dict.fromkeys(filter(None, _reasons(reply.data)))) or "no reason given"
    said = f"Google answers {status} for network {code or 'list'}: {scrub(reasons)[:_LONGEST_REASON]}."
    if status == 429:
        return Throttled(f"{said} Try again later.", reply.headers.get("Retry-After", ""))
    if status >= 500 or status in (408, 409):  # A 409 means that another run is changing the same stored report.
        return Transient(f"{said} Try again later.")
    if "SERVICE_DISABLED" in reasons:
        return LoginDead(f"{said} The API is disabled: enable admanager.googleapis.com in the key's Cloud project.")
    if status == 403 and about_reports:
        return Problem(
            f"{said} The role of {service_account} does not allow reports. "
            "Under Admin > Access & authorization, give it one that may create and run them."
        )
    if status in (401, 403) or (status == 404 and code and not about_reports):
        return Problem(
            f"{said} The network does not know the service account, or the code is wrong. "
            f"Add {service_account} as a user under Admin > Global settings, with API access on."
        )
    if "CONSTRAINTS_INCOMPATIBILITY" in reasons:
        return Problem(
            f"{said} The report's fields and time_zone do not go together. "
            "Remove some, use PUBLISHER, or set expanded_compatibility."
        )
    if status == 404:
        return JobFailed(f"{said} The report has expired. Try again.")
    return Problem(f"{said} Check the [adx] settings.")


def _reasons(body: bytes) -> Iterator[str]:
    """The message can be as bare as "invalid argument", with the cause in the details."""
    try:
        error = msgspec.json.decode(body, type=_Refusal).error
    except (ValueError, msgspec.DecodeError, RecursionError):
        return
    yield error.message.rstrip(".")
    for detail in error.details:
        yield detail.reason
        for violation in detail.field_violations:
            yield from (violation.field, violation.description.rstrip("."), violation.reason)
