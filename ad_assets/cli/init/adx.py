"""The key, and which of the networks that it reaches."""

from ad_assets.cli.init.draft import SettingsDraft
from ad_assets.cli.init.flags import Flags
from ad_assets.cli.init.interview import Interview, found, pick, show
from ad_assets.errors import BadUsage, Problem
from ad_assets.sources.adx.network import Network


def ask(interview: Interview, draft: SettingsDraft, flags: Flags) -> None:
    def reach(answer: str) -> tuple[str, dict[str, Network]]:
        reference = answer and draft.reference(answer)
        return reference, _networks(draft, reference) if reference else {}

    def choose(answer: str) -> list[str]:
        if codes := pick(answer, list(networks)):
            return codes
        raise BadUsage("Choose at least one network.")

    interview.section(
        "Google AdX",
        "It needs a service account's JSON key (docs/adx.md). Say where that is kept: "
        "a path, env:NAME or aws-secret:NAME.",
    )
    reference, networks = interview.ask("Key (Enter skips AdX)", reach, flag="--adx-key", given=flags.adx_key)
    if not reference:
        return
    found("the key reaches these networks")
    show(f"{n.network_code}  {n.display_name} ({n.currency_code}, {n.time_zone})" for n in networks.values())
    given = " ".join(flags.networks) or ("all" if len(networks) == 1 else None)
    codes = interview.ask("Networks to fetch", choose, "all", "--network", given)
    draft.keep(adx={"credentials": reference, "network_codes": codes})
    draft.labels |= {code: networks[code].display_name for code in codes}
    draft.currencies += [networks[code].currency_code for code in codes]


def _networks(draft: SettingsDraft, reference: str) -> dict[str, Network]:
    from ad_assets.sources.adx.client import AdManager  # Google's libraries are slow to import

    project = draft.project(adx={"credentials": reference, "network_codes": ["0"]})  # listing needs no code
    assert project.settings.adx
    if networks := AdManager(project.settings.adx, project.context.credentials).networks():
        return {network.network_code: network for network in networks}
    email = project.context.credentials.fields(reference)["client_email"]
    raise Problem(
        f"The key works, but no network knows it. In Ad Manager, add {email} as a user under "
        "Admin > Global settings, with API access on."
    )
