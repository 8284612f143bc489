"""The settings file. A source is on when its section is there."""

import os
import tomllib
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, Field, PrivateAttr, ValidationError, create_model, model_validator
from pydantic_core import ErrorDetails, PydanticKnownError
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from ad_assets.credentials import SecretReference
from ad_assets.engine.checks.thresholds import Thresholds
from ad_assets.engine.source import SourceSettings
from ad_assets.errors import BadUsage
from ad_assets.models.settings import ModelSettings
from ad_assets.sections import Place, S3Settings, Section
from ad_assets.sources import registry
from ad_assets.warehouse.settings import WarehouseSettings

FILE_NAME, FILE_VARIABLE = "ad_assets.toml", "AD_ASSETS_CONFIG"
_OUR_HOME = "made_by_ad_assets"
_PREFIX = "AD_ASSETS_"
_FORMS = {"start_date": "2026-12-31", "currency": "three letters, such as USD"}


class PostgresSettings(Section):
    """The `[postgres]` section."""

    url: SecretReference = Field(description="`postgresql://user:password@host/database`.")
    named_schemas: bool = Field(
        True,
        description="Make a schema for each client and profile. Every role can [see their names](postgres.md#clients).",
    )


class AlertSettings(Section):
    """The `[alerts]` section."""

    webhook: SecretReference | None = Field(None, description="The URL of an incoming webhook.")
    service: Literal["slack", "discord", "teams"] | None = Field(
        None, description="Whose form of message it takes. Its host tells Discord and Teams, and any other is Slack's."
    )
    heartbeat: SecretReference | None = Field(
        None, description="A URL that [is called](alerts.md#heartbeat) while all is up to date."
    )
    notices: bool = Field(True, description="Tell of [unusual days](checks.md#notices), in alerts and in `status`.")


class _Overrides(EnvSettingsSource):
    """The environment. A stray variable for a section that is off does not switch it on."""

    def __init__(self, settings: type[BaseSettings], in_file: Collection[str]) -> None:
        super().__init__(settings)
        self._in_file = in_file

    def __call__(self) -> dict[str, Any]:
        def lacks_required_key(name: str, keys: dict[str, Any]) -> bool:
            fields = section.model_fields if (section := _section_class(name)) else {}
            return any(field.is_required() and (field.alias or key) not in keys for key, field in fields.items())

        return {
            name: value
            for name, value in overrides().items()
            if name in self._in_file or not isinstance(value, dict) or not lacks_required_key(name, value)
        }


def _source_section(named: tuple[str, Any]) -> SourceSettings:
    name, keys = named
    if name not in registry.installed():
        raise PydanticKnownError("extra_forbidden")
    return registry.validate_section(name, keys)


class Settings(BaseSettings, ModelSettings):
    """All the settings. Besides these fields, each source that is on has its section under its own name."""

    model_config = SettingsConfigDict(
        env_prefix=_PREFIX,
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="allow",
        hide_input_in_errors=True,
    )
    __pydantic_extra__: dict[str, Annotated[Any, AfterValidator(_source_section)]]

    start_date: date = Field(ge=date(2000, 1, 1), description="The first partition. Moving it deletes nothing.")
    home: Path = Field(
        Path(".ad_assets"), description="The cache, scratch space and [Dagster's instance](dagster.md#the-home)."
    )
    lake: Place = Field("lake", description="A folder, or `s3://bucket/prefix`.")
    s3: S3Settings | None = Field(None, description="How to reach a lake or deliveries on [S3](deployment.md#s3).")
    postgres: PostgresSettings | None = Field(None, description="Copies every table to [Postgres](postgres.md) too.")
    warehouse: WarehouseSettings | None = Field(
        None, description="Copies every table to a [warehouse](warehouse.md) too."
    )
    alerts: AlertSettings | None = Field(
        None, description="Has the daemon and `sync` send [alerts](alerts.md) of failures and of days at risk."
    )
    checks: Thresholds | None = Field(None, description="When a day is [held or doubtful](checks.md).")

    _file: Path | None = PrivateAttr(None)
    _root: Path = PrivateAttr(default_factory=Path.cwd)

    @classmethod
    def load(cls, path: Path | str | None = None) -> Self:
        """Reads this file, the one that `AD_ASSETS_CONFIG` names, or `ad_assets.toml` in the working folder."""
        path = Path(path or settings_path()).absolute()
        try:
            keys = tomllib.loads(path.read_text("utf-8-sig"))
            # The constructor would take `_env_prefix` and the like for its own options, and `LAKE` for `lake`.
            if unknown := [key for key in keys if key not in _top_level()]:
                raise BadUsage("\n".join(f"{path}: {_explain_unknown([key])}." for key in unknown))
            settings = cls(**keys)
        except OSError as error:
            raise BadUsage(f"{path}: {error.strerror}. Run `ad-assets init`, or set {FILE_VARIABLE}.") from None
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise BadUsage(f"{path} is not valid TOML in UTF-8: {error}.") from None
        except ValidationError as error:
            raise BadUsage("\n".join(f"{path}: {_explain(each)}." for each in error.errors())) from None
        settings._file, settings._root = path, path.parent
        return settings

    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls, _: type[BaseSettings], **sources: PydanticBaseSettingsSource
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return _Overrides(cls, in_file=sources["init_settings"]().keys()), sources["init_settings"]

    @model_validator(mode="before")
    @classmethod
    def _name_the_sections(cls, keys: dict[str, Any]) -> dict[str, Any]:
        """Pydantic does not tell the validator of an extra key which key it is."""
        for name in registry.installed().keys() & cls.model_fields:
            raise registry.unusable(registry.installed()[name], "that is the name of a setting")
        return {name: value if name in cls.model_fields else (name, value) for name, value in keys.items()}

    def __getattr__(self, name: str) -> Any:
        """The section of a source that is off is None."""
        return self.sections.get(name) if name in registry.installed() else super().__getattr__(name)  # type: ignore[misc]

    @property
    def webhook(self) -> str | None:
        return self.alerts.webhook if self.alerts else None

    @property
    def heartbeat(self) -> str | None:
        return self.alerts.heartbeat if self.alerts else None

    @property
    def file(self) -> Path | None:
        """The settings were loaded from this file."""
        return self._file

    @property
    def root(self) -> Path:
        """Relative paths start here."""
        return self._root

    @property
    def own_home(self) -> Path:
        return (self.root / self.home.expanduser()).absolute()

    @property
    def home_folder(self) -> Path:
        """Dagster's instance lies here."""
        return Path(os.environ.get("DAGSTER_HOME") or self.own_home).expanduser().absolute()

    @property
    def work_folder(self) -> Path:
        """The cache and scratch space lie here. A `home` that is given wins, since a host's may not be writable."""
        return self.own_home if "home" in self.model_fields_set else self.home_folder

    @property
    def owns_home_folder(self) -> bool:
        """A `DAGSTER_HOME` that we did not create is a host's, even if it is empty."""
        return self.home_folder.resolve() == self.own_home.resolve() or (self.home_folder / _OUR_HOME).exists()

    def create_home(self) -> None:
        """Marks a new `DAGSTER_HOME` as ours, before the cache would create it."""
        if self.home_folder != self.own_home:
            with suppress(OSError):  # It exists, or whatever needs it says why it cannot.
                self.home_folder.mkdir(parents=True)
                (self.home_folder / _OUR_HOME).touch()

    @property
    def sections(self) -> dict[str, SourceSettings]:
        """These are the sections of the sources that are on."""
        given = self.__pydantic_extra__
        return {name: given[name] for name in registry.installed() if name in given}


def settings_path() -> Path:
    return Path(os.environ.get(FILE_VARIABLE) or FILE_NAME)


def overrides() -> dict[str, Any]:
    """Returns what the `AD_ASSETS_` variables say, as the file's keys would."""
    variables = [variable.lower() for variable in os.environ]
    sections: dict[str, Any] = {
        name: (registry.plugin(name).settings | None, None)
        for name in registry.installed()
        if any(variable.partition("__")[0] == f"{_PREFIX}{name}".lower() for variable in variables)
    }
    try:
        return EnvSettingsSource(create_model("Sections", __base__=Settings, **sections) if sections else Settings)()
    except SettingsError as error:
        cause = str(error).partition(" from ")[0]
        raise BadUsage(f"An AD_ASSETS_ variable is wrong: {cause}. Write lists as JSON.") from None


def _top_level() -> list[str]:
    return [*Settings.model_fields, *registry.installed()]


def _section_class(name: str) -> type[BaseModel] | None:
    if name not in Settings.model_fields:
        return registry.plugin(name).settings
    options = get_args(Settings.model_fields[name].annotation)
    return next((each for each in options if isinstance(each, type) and issubclass(each, BaseModel)), None)


def _explain(error: ErrorDetails) -> str:
    """Words an error without its value, which may be a secret in the wrong place."""
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "missing":
        return f"{key} is required. Add it"
    if error["type"] == "extra_forbidden":
        return _explain_unknown(list(map(str, error["loc"])))
    if key in _FORMS and not error["type"].startswith("greater"):
        return f"{key} is malformed. Write it as {_FORMS[key]}"
    return f"{key}: {error['msg'].removeprefix('Value error, ')}"


def _explain_unknown(place: list[str]) -> str:
    *section, key = place
    known = _keys(_section_class(section[0])) if section else _top_level()
    if section and key in _top_level():
        cure = f"Move {key} above the first [section]"
    elif similar := get_close_matches(key.lower(), known, n=1):
        cure = f"Did you mean {similar[0]}"
    else:
        cure = "Remove it" if section else "Remove it, or install the package that brings such a source"
    return f"{'.'.join(place)} is not a setting. {cure}"


def _keys(annotation: Any) -> list[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields.items()
        extra = _keys(annotation.__annotations__.get("__pydantic_extra__"))
        return [key for name, field in fields for key in (field.alias or name, *_keys(field.annotation))] + extra
    return [key for argument in get_args(annotation) for key in _keys(argument)]
