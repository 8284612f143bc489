"""What a source's folder or package hands to the registry."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ad_assets.engine.source import Source, SourceSettings
from ad_assets.sources.interview import Draft, Interview


@dataclass(frozen=True)
class Plugin:
    """A source's class, its section of the settings, and its part in `ad-assets init`."""

    source: type[Source]
    """Its `name` is also that of the section."""
    settings: type[SourceSettings]
    init: Callable[[Interview, Draft], dict[str, Any] | None] | None = None
    """Asks for the section's keys, and returns them, or None if the user skips the source."""
    flags: tuple[str, ...] = ()
    """Those flags of `init` that answer its questions. The first chooses the source, and the others need it."""
    renew: Callable[[Interview, Any], None] | None = None
    """For `init --renew`: gets a new login for the source that it is given."""
