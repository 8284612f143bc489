"""AdX's step of `init`: the key, and which of the networks that it reaches."""

from typing import Any

from ad_assets.errors import BadUsage, Problem
from ad_assets.sources.adx.network import Network
from ad_assets.sources.adx.source import Adx
from ad_assets.sources.interview import Draft, Interview, pick


def ask(interview: Interview, draft: Draft) -> dict[str, Any] | None:
    def reach(answer: str) -> tuple[str, dict[str, Network]]:
        reference = draft.reference(answer)
        return reference, _networks(draft, reference) if reference else {}

    def choose(answer: str) -> list[str]:
        if codes := pick(answer, list(networks)):
            return codes
        raise BadUsage("Choose at least one network.")

    interview.heading(
        "Google AdX",
        "It needs a service account's JSON key (docs/adx.md). Say where that is kept: "
        "a path, env:NAME or aws-secret:NAME.",
    )
    reference, networks = interview.ask("Key (Enter skips AdX)", reach, flag="--adx-key")
    if not reference:
        return None
    interview.found("the key reaches these networks")
    interview.show(f"{n.network_code}  {n.display_name} ({n.currency_code}, {n.time_zone})" for n in networks.values())
    codes = interview.ask("Networks to fetch" if len(networks) > 1 else "", choose, "all", "--network")
    draft.labels |= {code: networks[code].display_name for code in codes}
    draft.currencies += [networks[code].currency_code for code in codes]
    return {"credentials": reference, "network_codes": codes}


def _networks(draft: Draft, reference: str) -> dict[str, Network]:
    adx = draft.open(Adx, {"credentials": reference, "network_codes": ["0"]})  # Listing needs no code.
    if networks := adx.api.networks():
        return {network.network_code: network for network in networks}
    email = adx.context.credentials.fields(reference)["client_email"]
    raise Problem(
        f"The key works, but no network knows it. In Ad Manager, add {email} as a user under "
        "Admin > Global settings, with API access on."
    )
