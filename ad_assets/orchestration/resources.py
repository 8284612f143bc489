"""The project's parts as Dagster resources. Secrets stay references, so none reaches a run's config."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import dagster as dg

from ad_assets.orchestration.names import named
from ad_assets.project import Project, open_context, open_credentials, open_postgres
from ad_assets.settings import Settings
from ad_assets.sources.registry import open_source

_CREDENTIALS, _LAKE, _POSTGRES = named("credentials"), named("lake"), named("postgres")


def dagster_aws_client(service: str, **options: Any) -> Any:
    """dagster-aws takes most of a second to import, which a lake in a folder need not pay."""
    if service == "s3":
        from dagster_aws.s3 import S3Resource

        return S3Resource(**options).get_client()
    from dagster_aws.secretsmanager import SecretsManagerResource

    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        return SecretsManagerResource(**options).get_client()


def resources(settings: Settings) -> dict[str, dg.ResourceDefinition]:
    def resource(description: str, make: Callable[..., object], *needs: str) -> dg.ResourceDefinition:
        return dg.ResourceDefinition(
            lambda context: make(*(getattr(context.resources, key) for key in needs)),
            description=description,
            required_resource_keys=set(needs),
        )

    return {
        _CREDENTIALS: resource(
            "Resolves `env:`, `file:` and `aws-secret:` references.",
            lambda: open_credentials(settings, dagster_aws_client),
        ),
        _LAKE: resource(
            f"The Parquet lake and its archive, in `{settings.lake}`.",
            lambda credentials: open_context(settings, credentials, dagster_aws_client),
            _CREDENTIALS,
        ),
        _POSTGRES: resource(
            "The copy in Postgres, if there is one.", lambda lake: open_postgres(settings, lake), _LAKE
        ),
        **{
            named(name): resource(f"The `[{name}]` source.", partial(open_source, name, section), _LAKE)
            for name, section in settings.sections.items()
        },
    }


def project_of(settings: Settings, given: Any) -> Project:
    vendors = [getattr(given, named(name)) for name in settings.sections]
    return Project(settings, getattr(given, _LAKE), vendors, getattr(given, _POSTGRES))
