"""What the sections of the settings file share."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from ad_assets.credentials import SecretReference


def _is_place(text: str) -> str:
    if not text.isprintable():
        raise ValueError(r"it holds a tab or a line break, as \t and \n give. Put a Windows path in single quotes")
    if not text.strip():
        raise ValueError("it is empty. Name a folder or an s3:// address")
    return text.strip()


Place = Annotated[str, AfterValidator(_is_place)]


class Section(BaseModel):
    """A section of the settings file. It refuses unknown keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, hide_input_in_errors=True, allow_inf_nan=False
    )

    @field_validator("*", mode="before")
    @classmethod
    def _no_flag_for_a_number(cls, value: object, info: ValidationInfo) -> object:
        """Pydantic would read `true` as 1. Its strict mode would refuse the text of a variable as well."""
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation in (int, float):
            raise ValueError("write a number, not true or false")
        return value


class S3Settings(Section):
    """How a bucket is reached."""

    endpoint_url: str | None = Field(None, description="For a store other than AWS.")
    region: str | None = Field(None, description="The bucket's region.")
    credentials: SecretReference | None = Field(
        None,
        description="JSON with `aws_access_key_id` and `aws_secret_access_key`. Without it, AWS's usual chain applies.",
    )
