"""The `[warehouse]` section."""

import re
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from ad_assets.credentials import SecretReference
from ad_assets.sections import Section

LABELS = {"bigquery": "BigQuery", "snowflake": "Snowflake", "duckdb": "DuckDB"}
_SCHEMAS = {"ad_assets", "ads", "adx", "amazon", "appsflyer", "files"}


class WarehouseSettings(Section):
    """The `[warehouse]` section."""

    kind: Literal["bigquery", "snowflake", "duckdb"] = Field(description="The first two need their extra.")
    database: str = Field(min_length=1, description="BigQuery's project, Snowflake's database, or DuckDB's file.")
    credentials: SecretReference | None = Field(None, description="[JSON](warehouse.md#set-it-up). DuckDB needs none.")
    location: str | None = Field(None, description="Where BigQuery's datasets are made, such as `EU`.")
    endpoint: str | None = Field(
        None,
        pattern=r"^https?://[\w.-]+(:\d{1,5})?/?$",
        description="The service's URL, for a private link or an emulator.",
    )

    def file(self, root: Path) -> Path:
        """Returns where DuckDB's file is."""
        return (root / Path(self.database).expanduser()).resolve()

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind != "duckdb" and self.credentials is None:
            raise ValueError(f"{LABELS[self.kind]} needs `credentials`. Add a reference to them")
        if self.kind == "duckdb" and re.match(r"\w{2,}:|:", self.database):
            raise ValueError("DuckDB's `database` must be a file on this machine. Write its path")
        if self.kind == "duckdb" and Path(self.database).name.partition(".")[0].lower() in _SCHEMAS:
            raise ValueError(
                "DuckDB would confuse the file's name with our schema of that name. Call it warehouse.duckdb"
            )
        return self
