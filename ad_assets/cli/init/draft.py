"""The settings as far as they are known, and the files that `init` writes."""

import os
import re
import tempfile
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, PydanticBaseSettingsSource, SettingsError

from ad_assets.cli.doctor import open_impatiently
from ad_assets.cli.output import plain
from ad_assets.days import DAY, today
from ad_assets.errors import BadUsage, Problem
from ad_assets.project import Project
from ad_assets.settings import Settings

_HEADER = "# Every setting is described in docs/settings.md. Secrets are references, never values.\n\n"
_HISTORY = 59 * DAY  # Amazon keeps Sponsored Brands for 60 days, counted in the profile's own zone
_OPTIONAL = ("adx", "appsflyer", "amazon", "postgres")
_SETTINGS_MODE = 0o644


class _Answers(Settings):
    """Reads no variables, which would win over the answer that is to be tried."""

    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls, _: type[BaseSettings], **sources: PydanticBaseSettingsSource
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (sources["init_settings"],)


class SettingsDraft:
    """What `AD_ASSETS_` variables say is kept in the file too, so that it works in another shell."""

    def __init__(self, path: Path) -> None:
        self.path, self._root = path, path.absolute().parent
        try:
            self._variables = EnvSettingsSource(Settings)()
        except SettingsError as error:
            raise BadUsage(f"An AD_ASSETS_ variable is wrong: {error}. Write lists as JSON.") from None
        self.values: dict[str, Any] = {"start_date": today() - _HISTORY} | {
            key: value for key, value in self._variables.items() if key not in _OPTIONAL
        }
        self.labels: dict[str, str] = {}
        """By id: the names of networks and profiles."""
        self.currencies: list[str] = []
        """Of the chosen accounts."""
        self.awaited: list[str] = []
        """References that the user has yet to fill."""

    def project(self, **changes: Any) -> Project:
        """As it would be with these answers too."""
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
        if re.fullmatch(r"(env:[A-Za-z_]\w*|aws-secret:\S+)", answer):
            return answer
        path = answer.removeprefix("file:")
        if path and (path != answer or os.path.isfile(os.path.expanduser(path))):  # noqa: PTH111, PTH113
            return f"file:{self.location(path)}"
        raise BadUsage(
            "That is neither a file that exists nor a reference. Say where the secret is kept "
            "(a path, env:NAME or aws-secret:NAME), not what it is."
        )

    def write(self) -> None:
        typed = self._settings(self.values).model_dump(by_alias=True, exclude_unset=True, exclude_none=True)
        if "home" in typed:
            typed["home"] = str(typed["home"])
        if "amazon" in typed:  # validation spells out `default` and `all`
            typed["amazon"] |= self.values["amazon"]
        lines = map(self._labelled, tomli_w.dumps(typed).split("\n"))
        save(self.path, _HEADER + "\n".join(lines), _SETTINGS_MODE)

    def _settings(self, values: dict[str, Any]) -> Settings:
        sections = {name: self._variables.get(name, {}) | values[name] for name in _OPTIONAL if name in values}
        try:
            settings = _Answers(**values | sections)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            raise BadUsage(f"{'.'.join(map(str, error['loc']))}: {error['msg']}.") from None
        settings._root = self._root
        return settings

    def _labelled(self, line: str) -> str:
        account = re.search(r'(?<=[".])\d+(?=",$|]$)', line)
        label = self.labels.get(account[0]) if account else None
        return f"{line}  # {plain(' '.join(label.split()))}" if label else line


def save(path: Path, text: str, mode: int) -> None:
    """Whole or not at all, and never readable by others on the way."""
    try:
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as private:
            pending = Path(private) / path.name
            pending.write_text(text, "utf-8")
            pending.chmod(mode)
            pending.replace(path)
    except OSError as error:
        raise Problem(f"{path} cannot be written: {error.strerror}. Choose another place.") from None
