"""The sources that are installed: the built-in ones, and those of other packages. Each is imported when it is named."""

import re
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from ad_assets.engine.group import Context
from ad_assets.engine.source import Source, SourceSettings
from ad_assets.errors import BadUsage
from ad_assets.sources.plugin import Plugin

GROUP = "ad_assets.sources"
BUILT_IN = ("adx", "appsflyer", "amazon", "files")
_NAME = re.compile(r"(?!pg_)[a-z][a-z0-9]*(_[a-z0-9]+)*")  # The name is a schema in SQL, and part of a variable's name.
_SCHEMAS_IN_USE = ("ads", "ad_assets", "information_schema", "main", "memory", "public", "system", "temp")


@cache
def installed() -> dict[str, EntryPoint]:
    """Returns the sources by name, the built-in ones first."""
    found = {name: EntryPoint(name, f"ad_assets.sources.{name}.plugin:PLUGIN", GROUP) for name in BUILT_IN}
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
        if entry.name in found:
            raise unusable(entry, f"{_package(found[entry.name])} has a source of that name")
        if entry.name in _SCHEMAS_IN_USE:
            raise unusable(entry, "that is the name of a schema in SQL")
        if not _NAME.fullmatch(entry.name):
            raise unusable(entry, "a source's name is lower-case letters and digits, with single underscores between")
        found[entry.name] = entry
    return found


def plugin(name: str) -> Plugin:
    if name not in installed():
        raise BadUsage(f"No package that is installed has the source {name}. Install the one that brings it.")
    entry = installed()[name]
    try:
        found = entry.load()
    except Exception as error:  # Another package's code may raise anything.
        raise unusable(entry, f"loading {entry.value} fails with {type(error).__name__}: {error}") from error
    if fault := _fault(found, name):
        raise unusable(entry, f"{entry.value} {fault}")
    return found


def validate_section(name: str, keys: Any) -> SourceSettings:
    """Returns one source's section, from its keys as TOML or JSON has them.

    Wrong keys raise pydantic's `ValidationError`.
    """
    return plugin(name).settings.model_validate(keys)


def open_source(name: str, section: SourceSettings, context: Context) -> Source:
    source = plugin(name).source(section, context)
    if strays := [table.name for table in source.declared_tables() if table.source != name]:
        raise unusable(installed()[name], f"the name of its table {strays[0]} does not begin with `{name}.`")
    return source


def unusable(entry: EntryPoint, cause: str) -> BadUsage:
    cure = "Mend, upgrade or uninstall that package"
    return BadUsage(f"The source {entry.name} of {_package(entry)} cannot be used: {cause}. {cure}.")


def _package(entry: EntryPoint) -> str:
    return f"the package {entry.dist.name if entry.dist else 'ad_assets'}"


def _fault(found: object, name: str) -> str:
    if not isinstance(found, Plugin):
        return "is not an ad_assets.sources.plugin.Plugin"
    for part, base in ((found.source, Source), (found.settings, SourceSettings)):
        if not (isinstance(part, type) and issubclass(part, base)):
            return f"has {part!r} where a subclass of {base.__name__} belongs"
    undeclared = {key for key in ("name", "label") if not hasattr(found.source, key)}
    if lacking := sorted(found.source.__abstractmethods__ | undeclared):
        return f"has a source that lacks {', '.join(lacking)}"
    return "" if found.source.name == name else f"has a source whose `name` is not {name}"
