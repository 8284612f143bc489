"""The keys of the settings file that shape the `ads.*` tables."""

import re
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, field_validator, model_validator

Currency = Annotated[str, StringConstraints(pattern=r"^[A-Za-z]{3}$", to_upper=True)]
Id = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def _is_name(name: str) -> str:
    """A client's name is part of a schema's name."""
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,49}", name):
        raise ValueError("name it with up to 50 lower-case letters, digits and underscores, beginning with a letter")
    return name


def _is_month(month: str) -> str:
    if not re.fullmatch(r"\d{4}-(0[1-9]|1[0-2])", month):
        raise ValueError("write the month as 2027-11")
    return month


Name = Annotated[str, AfterValidator(_is_name)]
YearAndMonth = Annotated[str, AfterValidator(_is_month)]
Budget = Annotated[Decimal, Field(ge=0, lt=10**12, decimal_places=6)]


def spellings(app_id: str) -> list[str]:
    """Returns the id's spellings in lower case.

    An iOS app is its store's digits at one vendor, and `id…` at another.
    """
    digits = re.fullmatch(r"(?:id)?(\d+)", app_id.lower())
    return [digits[1], f"id{digits[1]}"] if digits else [app_id.lower()]


class IdsBySource(BaseModel):
    """A section in which each key is a source's name, and lists ids of that source."""

    model_config = ConfigDict(extra="allow", frozen=True, coerce_numbers_to_str=True, hide_input_in_errors=True)
    __pydantic_extra__: dict[str, list[Id]]

    @property
    def ids(self) -> list[tuple[str, str]]:
        """Each id comes with its source."""
        return [(source, each) for source, ids in self.__pydantic_extra__.items() for each in dict.fromkeys(ids)]


class ClientSettings(IdsBySource):
    """A client. Any other key is a source's name, and lists the client's accounts there."""

    name: str | None = Field(None, description="As its page and workbook show it.")
    currency: Currency | None = Field(None, description="Of its page, workbook, budgets and `ads.client_daily`.")
    postgres_role: str | None = Field(
        None, description="The role that [sees its rows](postgres.md#clients) in Postgres."
    )
    monthly_budget: Budget | None = Field(None, description="What it may [spend in a month](finance.md#budgets).")
    budgets: dict[YearAndMonth, Budget] = Field(
        {}, description='For months that differ, as in `{ "2027-11" = 45000 }`.'
    )

    @model_validator(mode="before")
    @classmethod
    def _no_mistyped_key(cls, keys: Any) -> Any:
        """Otherwise it would be taken for a source's name, and its value refused as no list of ids."""
        for key, value in keys.items() if isinstance(keys, dict) else ():
            fitting = ["budgets"] if isinstance(value, dict) else cls.model_fields.keys() - {"budgets"}
            similar = get_close_matches(key.lower(), fitting, n=1)
            if similar and key not in cls.model_fields and not isinstance(value, list):
                raise ValueError(f"{key} is not a setting. Did you mean {similar[0]}")
        return keys

    def budget(self, day: date) -> Decimal | None:
        """Returns the budget of the day's month."""
        return self.budgets.get(f"{day:%Y-%m}", self.monthly_budget)


class ModelSettings(BaseModel):
    """The top-level keys that the models read. `Settings` inherits them."""

    currency: Currency = Field("USD", description="Of the `ads.*` tables.")
    fx_rates: list[str] = Field(["ecb"], description="`ecb`, and CSV files. The first that has a rate wins.")
    ecb_url: str = Field(
        "https://www.ecb.europa.eu/stats/eurofxref/eurofxref-hist.zip",
        description="The European Central Bank's file of rates, or a mirror of it.",
    )
    clients: dict[Name, ClientSettings] = Field(
        {}, description="[Clients](finance.md#clients) by name, each with its account ids by source."
    )
    apps: dict[Name, IdsBySource] = Field(
        {}, description="[Apps](finance.md#profit-by-app-and-country) by name, each with its ids or sites by source."
    )

    @field_validator("clients")
    @classmethod
    def _one_client_each(cls, clients: dict[str, ClientSettings]) -> dict[str, ClientSettings]:
        _refuse_shared({name: client.ids for name, client in clients.items()})
        _refuse_shared(
            {name: [("Postgres", each.postgres_role)] for name, each in clients.items() if each.postgres_role}
        )
        return clients

    @field_validator("apps")
    @classmethod
    def _one_app_each(cls, apps: dict[str, IdsBySource]) -> dict[str, IdsBySource]:
        _refuse_shared({name: [(source, spellings(each)[0]) for source, each in app.ids] for name, app in apps.items()})
        return apps


def _refuse_shared(ids: Mapping[str, Iterable[tuple[str, str]]]) -> None:
    owners: dict[tuple[str, str], str] = {}
    for name, own in ids.items():
        for source, each in own:
            if (first := owners.setdefault((source, each), name)) != name:
                raise ValueError(f"both {first} and {name} list {each} of {source}. Take it out of one")
