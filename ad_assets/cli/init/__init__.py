"""The command `init` has a step for each source, and one for where the tables go. It tries every answer first."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ad_assets.cli.doctor import open_impatiently
from ad_assets.cli.init import destination
from ad_assets.cli.init.draft import SettingsDraft
from ad_assets.cli.init.terminal import Terminal
from ad_assets.errors import BadUsage
from ad_assets.settings import Settings, settings_path
from ad_assets.sources import registry
from ad_assets.sources.interview import Interview
from ad_assets.sources.plugin import Plugin


def init(flags: Mapping[str, Sequence[str]], interactive: bool, force: bool, renew: bool) -> None:
    interview, path = Terminal(flags, interactive), settings_path()
    match "renew" if renew else "replace" if force or not path.exists() else _intent(interview, path):
        case "keep":
            interview.say("Nothing was changed.")
        case "renew":
            _renew(interview)
        case "replace":
            _write(interview, SettingsDraft(path))


def _intent(interview: Interview, path: Path) -> str:
    if not interview.interactive:
        raise BadUsage(f"{path} exists. Pass --force to replace it.")
    interview.say(f"{path} exists.")
    question = "`keep` it, `renew` a login, or `replace` it"
    return interview.pick_one(question, ["keep", "renew", "replace"], default="keep")


def _renew(interview: Interview) -> None:
    """Gets a new consent, and leaves the settings as they are."""
    settings = Settings.load()
    steps = {name: step for name in settings.sections if (step := registry.plugin(name).renew)}
    if not steps:
        raise BadUsage("No source that the settings switch on has a login to renew.")
    name, *others = steps
    if others:
        name = interview.pick_one(f"Source to renew ({', '.join(steps)})", list(steps), default=name)
    steps[name](interview, open_impatiently(settings).groups[name])


def _write(interview: Interview, draft: SettingsDraft) -> None:
    for plugin in _chosen(interview, list(_plugins(interview))):
        if plugin.init and (section := plugin.init(interview, draft)) is not None:
            draft.keep(**{plugin.source.name: section})
    if not draft.project().settings.sections:
        raise BadUsage("No source was chosen, so nothing was written. `ad-assets demo` needs no account.")
    destination.ask(interview, draft)
    if draft.path.exists():
        earlier = shutil.copy2(draft.path, f"{draft.path}.old")
        interview.say(f"The old settings are kept in {earlier}. Copy from there what you added by hand.")
    draft.write()
    interview.say(f"\nWrote {draft.path}. Next:")
    for reference in draft.awaited:
        interview.say(f"  put the login that was shown above in {reference}")
    interview.say("  ad-assets doctor   tries it all again")
    interview.say("  ad-assets sync     fetches the history")
    interview.say("  ad-assets ui       keeps it up to date")


def _plugins(interview: Interview) -> Iterator[Plugin]:
    """Yields the plugins that load. A broken one does not keep the others from being set up."""
    for name in registry.installed():
        try:
            yield registry.plugin(name)
        except BadUsage as problem:
            interview.warn(problem)


def _chosen(interview: Interview, plugins: list[Plugin]) -> list[Plugin]:
    """Returns the plugins that the flags name, or else all."""
    with_flags = [plugin for plugin in plugins if plugin.flags]
    named = [plugin for plugin in with_flags if interview.given(plugin.flags[0])]
    if not named and not interview.interactive:
        *some, last = (plugin.flags[0] for plugin in with_flags)
        raise BadUsage(f"There is no terminal to ask on. Name a source with {', '.join(some)} or {last}.")
    for plugin in with_flags if named else ():
        if plugin not in named and (lost := next(filter(interview.given, plugin.flags), None)):
            raise BadUsage(f"{lost} is for {plugin.source.label}. Add {plugin.flags[0]}.")
    return named or plugins
