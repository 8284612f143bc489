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
    """It asks for the section's keys and returns them, or None if the user skips the source."""
    flags: tuple[str, ...] = ()
    """These flags of `init` answer its questions. The first chooses the source, and the others need it."""
    renew: Callable[[Interview, Any], None] | None = None
    """`init --renew` calls this to get a new login for the source."""
