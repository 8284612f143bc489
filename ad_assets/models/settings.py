"""The keys of the settings file that shape the `ads.*` tables."""

from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints

Currency = Annotated[str, StringConstraints(pattern=r"^[A-Za-z]{3}$", to_upper=True)]


class ModelSettings(BaseModel):
    """`Settings` inherits these."""

    currency: Currency = Field("USD", description="Of the `ads.*` tables.")
    fx_rates: list[str] = Field(["ecb"], description="`ecb`, and CSV files. The first that has a rate wins.")
    ecb_url: str = Field(
        "https://www.ecb.europa.eu/stats/eurofxref/eurofxref-hist.zip",
        description="The European Central Bank's file of rates, or a mirror of it.",
    )
