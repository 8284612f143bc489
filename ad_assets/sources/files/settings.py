"""The `[files.NAME]` sections."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from ad_assets.engine.source import SourceSettings
from ad_assets.sections import Place, S3Settings, Section

Header = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class ColumnHeaders(Section):
    """The headers under which the files have the table's columns."""

    date: Header = Field(description="The header of the day that a row counts for.")
    amount: Header = Field(description="The header of the money, in whole currency units.")
    currency: Header | None = Field(None, description="The header of each row's currency code.")
    account: Header | None = Field(None, description="The header of the account, by which a client is told.")
    network: Header | None = Field(None, description="The header of the network or channel.")
    campaign: Header | None = Field(None, description="The header of the campaign. For revenue, of the site.")
    clicks: Header | None = Field(None, description="The header of the clicks.")
    impressions: Header | None = Field(None, description="The header of the impressions.")
    installs: Header | None = Field(None, description="The header of the installs.")


class FileFormat(Section):
    """The settings by which a table's files are read. They are archived with them."""

    columns: ColumnHeaders = Field(description="Headers match in any letter case. Other columns are passed over.")
    currency: Annotated[str, StringConstraints(pattern=r"^[A-Za-z]{3}$", to_upper=True)] | None = Field(
        None, description="Of the amounts. With `columns.currency`, of the rows that leave it empty."
    )
    date_order: Literal["dmy", "mdy"] | None = Field(None, description="For a file that does not show it.")
    decimal_mark: Literal[".", ","] | None = Field(None, description="For a file that does not show it.")

    sheets: list[Header] | None = Field(
        None, min_length=1, description="A workbook's tabs. By default, all visible ones."
    )
    encoding: str | None = Field(
        None, description='Such as `"cp1252"`, for text that is neither UTF-8 nor marked UTF-16.'
    )

    @model_validator(mode="after")
    def _has_a_currency(self) -> Self:
        if not (self.currency or self.columns.currency):
            raise ValueError('it names no currency. Add one, as in currency = "USD", or a currency to `columns`')
        return self


class FileTableSettings(FileFormat):
    """One `[files.NAME]` section."""

    path: Place = Field(description="A file, a folder, or a pattern with `*`, `?` and `**`. It may be on `s3://`.")
    kind: Literal["spend", "revenue"] = Field(description="Whether the money counts in `ads.spend` or `ads.revenue`.")
    s3: S3Settings | None = Field(None, description="The keys of `[s3]`, for a bucket in another account.")
    enabled: bool = Field(True, description="With `false`, what is stored still counts, and no other key is needed.")

    @property
    def format(self) -> FileFormat:
        return FileFormat(**{key: getattr(self, key) for key in FileFormat.model_fields})


def _unless_switched_off(keys: Any) -> Any:
    return None if isinstance(keys, dict) and str(keys.get("enabled")).lower() == "false" else keys


class FilesSettings(SourceSettings):
    """All `[files.NAME]` sections, by name."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Annotated[FileTableSettings | None, BeforeValidator(_unless_switched_off)]]

    @model_validator(mode="before")
    @classmethod
    def _named(cls, sections: Any) -> Any:
        if not sections or not isinstance(sections, dict) or "path" in sections:
            raise ValueError("name the table in the section, as in [files.creators]")
        for name in sections:
            if not re.fullmatch("[a-z][a-z0-9_]{0,49}", name):
                raise ValueError(f"{name!r} cannot name a table. Use lower-case letters, digits and underscores")
        return sections

    @property
    def tables(self) -> dict[str, FileTableSettings]:
        return {name: section for name, section in self.__pydantic_extra__.items() if section}

    @property
    def switched_off(self) -> list[str]:
        return [name for name, section in self.__pydantic_extra__.items() if not section]
