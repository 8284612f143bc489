"""Amazon's step of `init`: the logins, and what to fetch for the profiles that they reach."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

from ad_assets.errors import BadUsage
from ad_assets.sources.amazon.api.advertisers import list_advertisers
from ad_assets.sources.amazon.api.client import Login
from ad_assets.sources.amazon.api.profiles import DSP, Profile, list_profiles
from ad_assets.sources.amazon.api.transport import Transport
from ad_assets.sources.amazon.catalogue import report_types
from ad_assets.sources.amazon.settings import Snapshot
from ad_assets.sources.amazon.setup import consent
from ad_assets.sources.amazon.source import Amazon
from ad_assets.sources.interview import Draft, Interview, pick

_EVERY_PROFILE = ""


@dataclass(frozen=True)
class _Menu:
    key: str
    flag: str
    names: list[str]
    groups: dict[str, list[str]]
    default: str

    def pick(self, answer: str) -> list[str]:
        """Returns the names as the settings write them, with a whole group under its own name."""
        picked = pick(answer, self.names, self.groups)
        return next(([group] for group, names in self.groups.items() if names == picked), picked)

    def given(self, values: Sequence[str], profiles: Sequence[str]) -> dict[str, str]:
        """Returns the names by profile, from flags that are `NAMES` or `PROFILE=NAMES`."""
        answers: dict[str, str] = defaultdict(str)
        for profile_id, _, names in (value.rpartition("=") for value in values):
            if profile_id not in (_EVERY_PROFILE, *profiles):
                raise BadUsage(f"{self.flag}: {profile_id} is not among the profiles: {', '.join(profiles)}.")
            answers[profile_id] += f" {names}"
        return answers


def ask(interview: Interview, draft: Draft) -> dict[str, Any] | None:
    interview.heading(
        "Amazon Ads",
        "A login is JSON with client_id, client_secret and refresh_token (docs/amazon.md). "
        "Say where one is kept (a path, env:NAME or aws-secret:NAME), or `new` to make one.",
    )
    reached = _logins(interview, draft)
    if not reached:
        return None
    profiles = {p.profile_id: p for listed in reached.values() for p in listed if p.has_ads}
    draft.labels |= {profile_id: _label(profile) for profile_id, profile in profiles.items()}
    if profiles:
        interview.show(f"{profile_id}  {draft.labels[profile_id]}" for profile_id in profiles)
    else:
        interview.warn("No profile is in reach. Amazon lists an account once it has a campaign.")

    def choose(answer: str) -> tuple[list[str], bool]:
        return pick(answer, list(profiles)), "all" in answer.lower()

    chosen, is_all = interview.ask("Profiles to fetch" if len(profiles) > 1 else "", choose, "all", "--profile")
    draft.currencies += filter(None, (profiles[profile_id].currency for profile_id in chosen))

    choices = _choices(interview, {profile_id: draft.labels[profile_id] for profile_id in chosen})
    section = {"logins": list(reached), **choices.pop(_EVERY_PROFILE, {})}
    if not is_all:  # Otherwise a profile that a login reaches later would be fetched unasked.
        section["new_profiles"] = "ignore"
        choices = {profile_id: choices.get(profile_id, {}) for profile_id in chosen}
    return section | ({"profiles": choices} if choices else {})


def _label(profile: Profile) -> str:
    place = "DSP" if profile.account_type == DSP else profile.country_code
    return f"{profile.account_name} ({', '.join(filter(None, (place, profile.currency)))})"


def _logins(interview: Interview, draft: Draft) -> dict[str, list[Profile]]:
    reached: dict[str, list[Profile]] = {}

    def add(answer: str) -> bool:
        if not answer:
            return False
        # The endpoints are needed before a new login has a place to be kept.
        reference = "env:NEW" if answer == "new" else draft.reference(answer)
        amazon = draft.open(Amazon, {"logins": [reference]})
        transport, credentials = Transport(amazon.settings), amazon.context.credentials
        if answer == "new":
            reference, credentials = consent.new_login(interview, draft, amazon, taken=list(reached))
        login = Login(reference, credentials, transport)
        reached[reference] = [p for region in transport.settings.regions for p in list_profiles(login, region)]
        reached[reference] += list_advertisers(login, transport.settings.regions)
        interview.found(f"profiles that {reference} reaches: {len(reached[reference])}")
        return True

    for given in interview.given("--amazon-login"):
        interview.ask("", add, flag="--amazon-login", given=given)
    while not interview.given("--amazon-login") and interview.ask(
        "Another login (Enter if there is none)" if reached else "Login (Enter skips Amazon)", add
    ):
        pass
    return reached


def _choices(interview: Interview, profiles: dict[str, str]) -> dict[str, dict[str, Any]]:
    """Returns for each profile the reports and snapshots that differ from what it would get anyway."""
    usual = [name for name, report in report_types().items() if report.default]
    everything = list(report_types())
    reports = _Menu("reports", "--report", everything, {"default": usual, "all": everything}, "default")
    snapshots = _Menu("snapshots", "--snapshot", list(get_args(Snapshot)), {}, "all")
    given = {menu.key: menu.given(interview.given(menu.flag), list(profiles)) for menu in (reports, snapshots)}
    choices: dict[str, dict[str, Any]] = defaultdict(dict)

    def choose(menu: _Menu, profile_id: str, question: str) -> None:
        shared = choices[_EVERY_PROFILE].get(menu.key)
        default = menu.default if shared is None else " ".join(shared) or "none"
        answer = given[menu.key].get(profile_id)
        # The flag's values for other profiles are no answer to this question.
        picked = interview.ask(question, menu.pick, default, "" if answer is None else menu.flag, answer)
        choices[profile_id].pop(menu.key, None)
        if picked != menu.pick(default):
            choices[profile_id][menu.key] = picked

    advice = (
        f"`default` is the {len(usual)} without a +. Or give numbers (1-3 8), names, patterns (sp_*), "
        "`all` or `none`. sp, sb, sd and st are Sponsored Products, Brands, Display and TV.",
        "Campaigns and their parts as they stand, taken once a day.",
    )
    for menu, words in zip((reports, snapshots), advice, strict=True):
        if interview.interactive and _EVERY_PROFILE not in given[menu.key]:
            interview.heading(f"Amazon's {menu.key}", words)
            usual_names = menu.groups.get("default", menu.names)
            interview.show((name if name in usual_names else f"{name} +" for name in menu.names), columns=True)
        choose(menu, _EVERY_PROFILE, f"{menu.key.title()} for all profiles")
        for profile_id in given[menu.key].keys() - {_EVERY_PROFILE}:
            choose(menu, profile_id, "")

    if interview.interactive and len(profiles) > 1 and not any(given.values()):
        interview.heading("Single profiles", "A profile can have reports and snapshots of its own.")
        interview.show(f"{profile_id}  {label}" for profile_id, label in profiles.items())
        while profile_id := interview.pick_one("Profile to treat apart (Enter for none)", list(profiles)):
            for menu in (reports, snapshots):
                choose(menu, profile_id, f"Its {menu.key}")
    return {profile_id: own for profile_id, own in choices.items() if own}
