"""The settings as far as they are known, and the file that `init` writes."""

import os
import re
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource

from ad_assets.cli.doctor import open_impatiently
from ad_assets.cli.output import plain
from ad_assets.days import DAY, today
from ad_assets.errors import BadUsage
from ad_assets.project import Project
from ad_assets.settings import Settings, overrides
from ad_assets.sources import registry
from ad_assets.sources.interview import S, save

_HEADER = "# Every setting is described in docs/settings.md. Secrets are references, never values.\n\n"
_HISTORY = 59 * DAY  # Some reports are kept for 60 days, counted in the account's own zone.
_SETTINGS_MODE = 0o644
# This matches the item of a list, or the last part of a section's name.
_ACCOUNT = re.compile(r"""[^".]+(?=",$|"?]$)""")


class _Answers(Settings):
    """Reads no variables, which would win over the answer that is to be tried."""

    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls, _: type[BaseSettings], **sources: PydanticBaseSettingsSource
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (sources["init_settings"],)


class SettingsDraft:
    """The answers so far. What `AD_ASSETS_` variables say is kept too, so that the file works in another shell."""

    def __init__(self, path: Path) -> None:
        self.path, self._root = path, path.absolute().parent
        self._variables, self._optional = overrides(), (*registry.installed(), "postgres", "warehouse")
        self.values: dict[str, Any] = {"start_date": today() - _HISTORY} | {
            key: value for key, value in self._variables.items() if key not in self._optional
        }
        self.labels: dict[str, str] = {}
        self.currencies: list[str] = []
        self.awaited: list[str] = []

    def open(self, source: type[S], section: dict[str, Any]) -> S:
        opened = self.project(**{source.name: section}).groups[source.name]
        assert isinstance(opened, source)
        return opened

    def project(self, **changes: Any) -> Project:
        """Returns the project as it would be with these answers too."""
        return open_impatiently(self._settings(self.values | changes))

    def keep(self, **changes: Any) -> None:
        self._settings(self.values | changes)
        self.values |= changes

    def location(self, answer: str) -> str:
        """People type paths from where they stand, but the file's start at the file."""
        as_typed = "://" in answer or answer.startswith("~") or self._root == Path.cwd()
        return answer if as_typed else str(Path(answer).absolute())

    def reference(self, answer: str) -> str:
        """A file's bare path will do. The answer is never repeated, since it may be the secret itself."""
        if re.fullmatch(r"(env:[A-Za-z_]\w*|aws-secret:\S+)?", answer):
            return answer
        path = answer.removeprefix("file:")
        if path and (path != answer or os.path.isfile(os.path.expanduser(path))):  # noqa: PTH111, PTH113
            return f"file:{self.location(path)}"
        raise BadUsage(
            "That is neither a file that exists nor a reference. Say where the secret is kept "
            "(a path, env:NAME or aws-secret:NAME), not what it is."
        )

    def write(self) -> None:
        settings = self._settings(self.values)
        typed = settings.model_dump(by_alias=True, exclude_unset=True, exclude_none=True)
        if "home" in typed:
            typed["home"] = str(typed["home"])
        # The sections are written as they were answered, since validation spells out such words as `all`.
        for name in settings.sections:
            typed[name] |= self.values[name]
        lines = map(self._labelled, tomli_w.dumps(typed).split("\n"))
        save(self.path, _HEADER + "\n".join(lines), _SETTINGS_MODE)

    def _settings(self, values: dict[str, Any]) -> Settings:
        sections = {name: self._variables.get(name, {}) | values[name] for name in self._optional if name in values}
        try:
            settings = _Answers(**values | sections)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            raise BadUsage(f"{'.'.join(map(str, error['loc']))}: {error['msg']}.") from None
        settings._root = self._root
        return settings

    def _labelled(self, line: str) -> str:
        account = _ACCOUNT.search(line)
        label = self.labels.get(account[0]) if account else None
        return f"{line}  # {plain(' '.join(label.split()))}" if label else line
