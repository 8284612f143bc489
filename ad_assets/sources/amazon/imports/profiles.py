"""Whose an imported file's rows are, and in which currency and time zone."""

from collections.abc import Mapping, Sequence
from typing import Any

from ad_assets.days import check_zone
from ad_assets.engine.imports.file import ImportFile
from ad_assets.errors import BadUsage, Problem
from ad_assets.sources.amazon.api.profiles import Profile
from ad_assets.spreadsheet import currencies_of

CURRENCY_COLUMN = "campaign_budget_currency_code"


def given_profile(file: ImportFile) -> str:
    account = file.options.account or ""
    if not account.isdecimal():
        raise BadUsage(f"{file.name} does not name its profile. Give its id with --account.")
    return account


def profile_facts(
    file: ImportFile,
    profile_id: str,
    profiles: Mapping[str, Profile],
    currencies: Sequence[str] = (),
    time_zone: str | None = None,
) -> dict[str, Any]:
    """Returns the profile's facts for a decoder.

    The rows' own signs, codes and zone must agree with them and the flags.
    """
    profile, options = profiles.get(profile_id), file.options
    facts: dict[str, Any] = {"type": "", "api": "import", "run_date": None} | (profile.facts if profile else {})
    if profile and options.marketplace not in (None, country := profile.country_code):
        raise Problem(
            f"--marketplace {options.marketplace} conflicts with {country} of profile {profile_id}. Check both"
        )
    meanings = {sign: codes for sign in currencies if (codes := currencies_of(sign))}
    only_code = next((min(codes) for codes in meanings.values() if len(codes) == 1), None)
    for key, given, shown in (("currency", options.currency, only_code), ("time_zone", options.time_zone, time_zone)):
        flag = f"--{key.replace('_', '-')}"
        if given and facts.setdefault(key, given) != given:
            raise Problem(f"{flag} {given} conflicts with {facts[key]} of profile {profile_id}. Leave the flag out")
        if not facts.setdefault(key, shown):
            raise Problem(f"profile {profile_id} is not in amazon.profiles. Run `sync amazon.profiles`, or give {flag}")
    cure = f"as profile {profile_id} is. Check the profile's id" if profile else "as --currency says. Correct it"
    if other := [sign for sign, codes in meanings.items() if facts["currency"] not in codes]:
        cure = cure if profile or options.currency else "like its other rows. Save each profile as a file of its own"
        raise Problem(f"its rows are in {min(other)}, not {facts['currency']}, {cure}")
    if time_zone not in (None, facts["time_zone"]):
        raise Problem(f"its days are in {time_zone}, not {facts['time_zone']}. Check the profile's id and --time-zone")
    check_zone(facts["time_zone"], "It")
    return facts
