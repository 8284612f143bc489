"""The project's connections as Dagster resources. Secrets stay references, so none reaches a run's config."""

import warnings
from collections.abc import Mapping
from datetime import date
from functools import cache, partial
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field

from ad_assets.credentials import Credentials, SecretReference
from ad_assets.days import describe
from ad_assets.engine.status.outcomes import outcomes
from ad_assets.errors import BadUsage
from ad_assets.lake.table import Table
from ad_assets.models.group import Models
from ad_assets.orchestration.names import day_of, named
from ad_assets.project import Project
from ad_assets.sections import S3Settings
from ad_assets.settings import PostgresSettings, Settings

_CREDENTIALS, _S3, _LAKE, _POSTGRES = map(named, ("credentials", "s3", "lake", "postgres"))
CONNECTIONS = {_CREDENTIALS, _S3, _LAKE, _POSTGRES}
IO_MANAGER = named("io_manager")


class CredentialsResource(dg.ConfigurableResource):
    """Resolves `env:`, `file:` and `aws-secret:` references to secrets."""

    folder: str = Field(description="Where the paths of `file:` references start.")
    region: str | None = Field(None, description="Of AWS Secrets Manager.")

    def get_credentials(self) -> Credentials:
        secrets_manager = partial(dagster_aws_client, "secretsmanager", region_name=self.region)
        return Credentials(Path(self.folder), cache(secrets_manager))


class S3Resource(dg.ConfigurableResource):
    """How to reach s3:// addresses. The `S3Resource` of dagster-aws can take its place."""

    endpoint_url: str | None = Field(None, description=S3Settings.model_fields["endpoint_url"].description)
    region: str | None = Field(None, description=S3Settings.model_fields["region"].description)
    credentials: SecretReference | None = Field(None, description=S3Settings.model_fields["credentials"].description)


class LakeResource(dg.ConfigurableResource):
    """The Parquet lake and its archive."""

    location: str = Field(description="A folder, or `s3://bucket/prefix`.")


class PostgresResource(dg.ConfigurableResource):
    """The copy of the lake in Postgres."""

    url: SecretReference | None = Field(None, description="A reference to its URL. Without one there is no copy.")


def resources(settings: Settings, replacements: Mapping[str, object] | None = None) -> dict[str, object]:
    """Returns the resources as the settings describe them, but for those that a host project replaces."""
    s3 = settings.s3 or S3Settings()
    ours = {
        _CREDENTIALS: CredentialsResource(folder=str(settings.root), region=s3.region),
        _S3: S3Resource(**s3.model_dump()),
        _LAKE: LakeResource(location=settings.lake),
        _POSTGRES: PostgresResource(url=settings.postgres.url if settings.postgres else None),
        IO_MANAGER: dg.IOManagerDefinition(
            lambda context: LakeIOManager(open_project(settings, context.resources)),
            description=LakeIOManager.__doc__,
            required_resource_keys=CONNECTIONS,
        ),
    }
    for unknown in set(replacements or ()) - ours.keys():
        raise BadUsage(f"{unknown} is not a resource of ad_assets. Those are {', '.join(ours)}.")
    return {**ours, **(replacements or {})}


def open_project(settings: Settings, given: Any) -> Project:
    """Opens the project with the resources of a run or a tick in the place of what the settings say."""
    s3, url = getattr(given, _S3), getattr(given, _POSTGRES).url
    is_client = not isinstance(s3, S3Resource)  # A client is what dagster-aws hands to a run.

    def aws(service: str, **options: Any) -> Any:
        """A source that has S3 settings of its own passes them."""
        return s3 if is_client and not options else dagster_aws_client(service, **options)

    changes = {
        "lake": getattr(given, _LAKE).location,
        "s3": None if is_client else S3Settings(**s3.model_dump()),
        "postgres": url and PostgresSettings(**dict(settings.postgres or {}) | {"url": url}),
    }
    return Project.open(settings.model_copy(update=changes), aws, getattr(given, _CREDENTIALS).get_credentials())


class LakeIOManager(dg.IOManager):
    """Gives a downstream asset a pandas frame of the partitions that it depends on."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def load_input(self, context: dg.InputContext) -> Any:
        from ad_assets.notebook import frame

        table = self._project.table(".".join(context.asset_key.path))
        if not context.has_asset_partitions:
            return frame(self._project, table, date.min, date.max)
        days = list(map(day_of, context.asset_partition_keys))
        is_by_day = context.has_partition_key or context.step_context.has_partition_key_range
        if (
            is_by_day
            and not (context.definition_metadata or {}).get("allow_gaps")
            and (gaps := self._gaps(table, days))
        ):
            raise dg.Failure(
                f"{table.name} has no figures for {describe(gaps)}, which is not the same as zero. `ad-assets status` "
                f'says why. To take what there is, give the input {context.name} the metadata {{"allow_gaps": True}}.',
                allow_retries=False,
            )
        rows = frame(self._project, table, min(days, default=date.max), max(days, default=date.min))
        return rows[rows["date"].dt.date.isin(days)].reset_index(drop=True)

    def _gaps(self, table: Table, days: list[date]) -> list[date]:
        """Returns the days that are materialized only because a backfill had to."""
        group = self._project.groups[table.source]
        if isinstance(group, Models):
            return [day for day, each in group.arrivals(days, None).items() if each.waits and not each.stored]
        return [outcome.day for outcome in outcomes(group, table, days) if outcome.awaited]

    def handle_output(self, context: dg.OutputContext, obj: object) -> None:
        raise BadUsage(f"{IO_MANAGER} only reads the tables of ad_assets. Give {context.name} another I/O manager.")


def dagster_aws_client(service: str, **options: Any) -> Any:
    """dagster-aws takes most of a second to import, which a lake in a folder need not pay."""
    options["verify"] = None  # Otherwise botocore would ignore AWS_CA_BUNDLE.
    if service == "s3":
        import dagster_aws.s3

        return dagster_aws.s3.S3Resource(**options).get_client()
    from dagster_aws.secretsmanager import SecretsManagerResource

    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        return SecretsManagerResource(**options).get_client()
