"""`init`: one step for each source, then for where the tables go. Every answer is tried before it is kept."""

from pathlib import Path

from ad_assets.cli.init import adx, amazon, appsflyer, consent, destination
from ad_assets.cli.init.draft import SettingsDraft
from ad_assets.cli.init.flags import Flags
from ad_assets.cli.init.interview import Interview
from ad_assets.cli.output import say
from ad_assets.errors import BadUsage
from ad_assets.settings import Settings, settings_path

_SOURCE_FLAGS = "--adx-key, --appsflyer or --amazon-login"


def init(flags: Flags) -> None:
    interview, path = Interview(flags.interactive), settings_path()
    match _intent(interview, path, flags):
        case "keep":
            say("Nothing was changed.")
        case "renew":
            consent.renew(interview, Settings.load())
        case "replace":
            _write(interview, SettingsDraft(path), flags)


def _intent(interview: Interview, path: Path, flags: Flags) -> str:
    if flags.renew:
        return "renew"
    if flags.force or not path.exists():
        return "replace"
    if not interview.interactive:
        raise BadUsage(f"{path} exists. Pass --force to replace it.")
    say(f"{path} exists.")
    question = "`keep` it, `renew` an Amazon login, or `replace` it"
    return interview.pick_one(question, ["keep", "renew", "replace"], default="keep")


def _write(interview: Interview, draft: SettingsDraft, flags: Flags) -> None:
    steps = {adx.ask: flags.adx_key, appsflyer.ask: flags.appsflyer, amazon.ask: flags.amazon_logins}
    flags.check()
    named = [step for step, given in steps.items() if given]
    if not named and not interview.interactive:
        raise BadUsage(f"There is no terminal to ask on. Name a source with {_SOURCE_FLAGS}.")
    for step in named or steps:
        step(interview, draft, flags)
    if not draft.project().vendors:
        raise BadUsage("No source was chosen, so nothing was written. `ad-assets demo` needs no account.")
    destination.ask(interview, draft, flags)
    draft.write()
    say(f"\nWrote {draft.path}. Next:")
    for reference in draft.awaited:
        say(f"  put the login that was shown above in {reference}")
    say("  ad-assets doctor   tries it all again")
    say("  ad-assets sync     fetches the history")
    say("  ad-assets ui       keeps it up to date")
