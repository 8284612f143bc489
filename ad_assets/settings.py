"""The settings file. A source is on when its section is there."""

import os
import tomllib
from collections.abc import Collection
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self, get_args

from pydantic import BaseModel, Field, PrivateAttr, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from ad_assets.credentials import SecretReference
from ad_assets.engine.source import SourceSettings
from ad_assets.engine.thresholds import Thresholds
from ad_assets.errors import BadUsage
from ad_assets.models.settings import ModelSettings
from ad_assets.sections import Place, S3Settings, Section
from ad_assets.sources.adx.settings import AdxSettings
from ad_assets.sources.amazon.settings import AmazonSettings
from ad_assets.sources.appsflyer.settings import AppsFlyerSettings

FILE_NAME, FILE_VARIABLE = "ad_assets.toml", "AD_ASSETS_CONFIG"
_FORMS = {"start_date": "2026-12-31", "currency": "three letters, such as USD"}


class PostgresSettings(Section):
    url: SecretReference = Field(description="`postgresql://user:password@host/database`.")


class AlertSettings(Section):
    webhook: SecretReference = Field(description="The URL of a Slack-compatible incoming webhook.")


class _Overrides(EnvSettingsSource):
    """The environment. A stray variable for a source that is off does not switch it on."""

    def __init__(self, settings: type[BaseSettings], in_file: Collection[str]) -> None:
        super().__init__(settings)
        self._in_file = in_file

    def __call__(self) -> dict[str, Any]:
        def lacks_required_key(name: str, keys: dict[str, Any]) -> bool:
            section = get_args(self.settings_cls.model_fields[name].annotation)[0]
            return any(f.is_required() and (f.alias or key) not in keys for key, f in section.model_fields.items())

        return {
            name: value
            for name, value in super().__call__().items()
            if name in self._in_file or not isinstance(value, dict) or not lacks_required_key(name, value)
        }


class Settings(BaseSettings, ModelSettings):
    model_config = SettingsConfigDict(
        env_prefix="AD_ASSETS_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        hide_input_in_errors=True,
    )

    start_date: date = Field(ge=date(2000, 1, 1), description="The first partition. Moving it deletes nothing.")
    home: Path = Field(Path(".ad_assets"), description="Dagster's instance and scratch space. `DAGSTER_HOME` wins.")
    lake: Place = Field("lake", description="A folder, or `s3://bucket/prefix`.")
    s3: S3Settings | None = Field(None, description="How to reach a lake or deliveries on [S3](deployment.md#s3).")
    postgres: PostgresSettings | None = Field(None, description="Copies every table to [Postgres](postgres.md) too.")
    alerts: AlertSettings | None = Field(
        None, description="Has the daemon send [alerts](operations.md#alerts) of failures and of days at risk."
    )
    checks: Thresholds | None = Field(None, description="When a day is [held or doubtful](checks.md).")
    adx: AdxSettings | None = Field(None, description="Switches on [AdX](adx.md): revenue from Google Ad Manager.")
    appsflyer: AppsFlyerSettings | None = Field(
        None, description="Switches on [AppsFlyer](appsflyer.md): cost from its Cost ETL deliveries."
    )
    amazon: AmazonSettings | None = Field(
        None, description="Switches on [Amazon Ads](amazon.md): profiles, portfolios, reports and snapshots."
    )

    _root: Path = PrivateAttr(default_factory=Path.cwd)

    @classmethod
    def load(cls, path: Path | str | None = None) -> Self:
        """From this file, the one that `AD_ASSETS_CONFIG` names, or `ad_assets.toml` in the working folder."""
        path = Path(path or settings_path()).absolute()
        try:
            keys = tomllib.loads(path.read_text("utf-8-sig"))
            # The constructor would take `_env_prefix` and the like for its own options, and `LAKE` for `lake`.
            if unknown := [key for key in keys if key not in cls.model_fields]:
                raise BadUsage("\n".join(f"{path}: {_explain_unknown(cls, [key])}." for key in unknown))
            settings = cls(**keys)
        except OSError as error:
            raise BadUsage(f"{path}: {error.strerror}. Run `ad-assets init`, or set {FILE_VARIABLE}.") from None
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise BadUsage(f"{path} is not valid TOML in UTF-8: {error}.") from None
        except SettingsError as error:
            raise BadUsage(
                f"An AD_ASSETS_ variable is wrong: {str(error).partition(' from ')[0]}. Write lists as JSON."
            ) from None
        except ValidationError as error:
            raise BadUsage("\n".join(f"{path}: {_explain(cls, each)}." for each in error.errors())) from None
        settings._root = path.parent
        return settings

    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls, _: type[BaseSettings], **sources: PydanticBaseSettingsSource
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return _Overrides(cls, in_file=sources["init_settings"]().keys()), sources["init_settings"]

    @property
    def root(self) -> Path:
        """Where relative paths start."""
        return self._root

    @property
    def home_folder(self) -> Path:
        return Path(os.environ.get("DAGSTER_HOME") or self.root / self.home.expanduser()).expanduser().absolute()

    @property
    def sections(self) -> dict[str, SourceSettings]:
        """Of the sources that are on."""
        return {name: section for name, section in self if isinstance(section, SourceSettings)}


def settings_path() -> Path:
    return Path(os.environ.get(FILE_VARIABLE) or FILE_NAME)


def _explain(model: type[BaseModel], error: ErrorDetails) -> str:
    """Without the value, which may be a secret in the wrong place."""
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "missing":
        return f"{key} is required. Add it"
    if error["type"] == "extra_forbidden":
        return _explain_unknown(model, list(map(str, error["loc"])))
    if key in _FORMS and not error["type"].startswith("greater"):
        return f"{key} is malformed. Write it as {_FORMS[key]}"
    return f"{key}: {error['msg'].removeprefix('Value error, ')}"


def _explain_unknown(model: type[BaseModel], place: list[str]) -> str:
    if place[-1] in model.model_fields:
        cure = f"Move {place[-1]} above the first [section]"
    else:
        similar = get_close_matches(place[-1].lower(), _keys(model), n=1)
        cure = f"Did you mean {similar[0]}" if similar else "Remove it"
    return f"{'.'.join(place)} is not a setting. {cure}"


def _keys(annotation: Any) -> list[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [
            key
            for name, field in annotation.model_fields.items()
            for key in (field.alias or name, *_keys(field.annotation))
        ]
    return [key for argument in get_args(annotation) for key in _keys(argument)]
