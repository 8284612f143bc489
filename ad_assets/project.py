"""The parts that the settings describe, put together. Nothing here touches the network until it is used."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date
from difflib import get_close_matches
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ad_assets.credentials import Credentials
from ad_assets.engine.checks.thresholds import Thresholds
from ad_assets.engine.group import Context, TableGroup
from ad_assets.engine.planner import SyncRequest
from ad_assets.engine.rebuild import rebuild
from ad_assets.engine.run import Observer, Run
from ad_assets.engine.source import Source
from ad_assets.engine.status.notices import Notice
from ad_assets.engine.sync import sync
from ad_assets.errors import BadUsage
from ad_assets.lake.forgotten import Forgotten, forgotten
from ad_assets.lake.lake import Lake
from ad_assets.lake.replica import Replica
from ad_assets.lake.scratch import scratch_folder
from ad_assets.lake.storage import Folder, Storage, StorageDown
from ad_assets.lake.table import Table
from ad_assets.models.claim import Claim
from ad_assets.models.group import Models
from ad_assets.models.notices import notices
from ad_assets.models.retired import remember_sections
from ad_assets.models.update import rebuild_models, sync_models
from ad_assets.sections import S3Settings
from ad_assets.settings import Settings
from ad_assets.sources.registry import installed, open_source, validate_section

if TYPE_CHECKING:
    from ad_assets.forgetting import Forgetting
    from ad_assets.postgres.replica import Postgres
    from ad_assets.warehouse.replica import Warehouse

AwsClients = Callable[..., Any]
"""It is called like `boto3.client`. Dagster runs pass dagster-aws's resources instead."""


def boto3_client(service: str, **options: str) -> Any:
    import boto3

    return boto3.Session().client(service, **options)


def open_credentials(settings: Settings, aws: AwsClients) -> Credentials:
    region = {"region_name": settings.s3.region} if settings.s3 and settings.s3.region else {}
    return Credentials(settings.root, cache(partial(aws, "secretsmanager", **region)))


def open_context(settings: Settings, credentials: Credentials, aws: AwsClients) -> Context:
    def storage(location: str, s3: S3Settings | None) -> Storage:
        if location.startswith("s3://"):
            from ad_assets.lake.s3 import Bucket, s3_client

            return Bucket(location, partial(s3_client, s3 or settings.s3 or S3Settings(), credentials, aws))
        if "://" in location:
            raise BadUsage(f"{location} is neither a folder nor an s3:// address. Correct the settings.")
        return Folder(settings.root / Path(location).expanduser())

    settings.create_home()
    lake = Lake(storage(settings.lake, None), settings.work_folder)
    return Context(
        settings.start_date, lake, credentials, storage, settings.checks or Thresholds(), bool(settings.apps)
    )


def open_sources(settings: Settings, context: Context) -> list[Source]:
    return [open_source(name, section, context) for name, section in settings.sections.items()]


def open_postgres(settings: Settings, context: Context) -> "Postgres | None":
    if settings.postgres is None:
        return None
    from ad_assets.postgres.replica import Postgres

    url = partial(context.credentials.text, settings.postgres.url)
    return Postgres(url, context.lake, settings.postgres.named_schemas)


def open_warehouse(settings: Settings, context: Context) -> "Warehouse | None":
    if settings.warehouse is None:
        return None
    from ad_assets.warehouse.replica import Warehouse

    return Warehouse(settings.warehouse, context.credentials, context.lake)


def _check_source_names(settings: Settings) -> None:
    """A mistyped one would silently leave a client or an app without its money."""
    for key, sections in (("clients", settings.clients), ("apps", settings.apps)):
        for name, source in ((name, source) for name, section in sections.items() for source, _ in section.ids):
            if source not in installed():
                similar = " or ".join(get_close_matches(source, installed()) or installed())
                raise BadUsage(f"{source} in [{key}.{name}] is not a source. Try {similar}.")


@dataclass
class Project:
    """The lake, its copies and the sources for one command, run or tick. It serves only one, since sources remember."""

    settings: Settings
    context: Context
    sources: Sequence[Source]
    postgres: "Postgres | None"
    warehouse: "Warehouse | None"

    @classmethod
    def open(
        cls, settings: Settings | None = None, aws: AwsClients = boto3_client, credentials: Credentials | None = None
    ) -> Self:
        settings = settings or Settings.load()
        _check_source_names(settings)
        context = open_context(settings, credentials or open_credentials(settings, aws), aws)
        sources = open_sources(settings, context)
        return cls(settings, context, sources, open_postgres(settings, context), open_warehouse(settings, context))

    @property
    def lake(self) -> Lake:
        return self.context.lake

    @property
    def replicas(self) -> list[Replica]:
        """Postgres comes first, so that a warehouse that is down does not keep it waiting."""
        return [each for each in (self.postgres, self.warehouse) if each]

    @cached_property
    def models(self) -> Models:
        def reopen(name: str, keys: Any) -> Source:
            return open_source(name, validate_section(name, keys), self.context)

        return Models(self.context, self.sources, self.settings, reopen)

    @property
    def groups(self) -> dict[str, TableGroup]:
        return {group.name: group for group in (*self.sources, self.models)}

    @property
    def holdings(self) -> dict[Source, Sequence[Table]]:
        """This maps each source to its tables, also those that have left the settings and are still in the lake."""
        retired = {each.source: each.declared_tables() for each in self.models.retired}
        return {source: source.declared_tables() for source in self.sources} | retired

    @property
    def tables(self) -> dict[str, Table]:
        """These are all the tables that can be read, also those that are switched off or have left the settings."""
        groups = (*self.groups.values(), *self.models.retired)
        return {table.name: table for group in groups for table in group.declared_tables()}

    def afresh(self, forgotten: Forgotten | None = None) -> Self:
        """Returns the same project before it had read anything. `forgotten` stands in for the lake's own list."""
        context = replace(self.context)
        if forgotten is not None:
            context.forgotten = forgotten
        return replace(self, context=context, sources=open_sources(self.settings, context))

    def forgetting(self, accounts: Forgotten, client: str | None = None) -> "Forgetting":
        from ad_assets.forgetting import Forgetting  # It needs DuckDB, which is slow to import.

        listed = forgotten(self.lake.storage)
        project = self.afresh(listed | {source: ids | listed.get(source, set()) for source, ids in accounts.items()})
        holdings = {source: tables for source, tables in project.holdings.items() if source.name in accounts}
        return Forgetting(accounts, holdings, project.models, self.replicas, client)

    def forgotten_meanwhile(self) -> Forgotten:
        """Returns the accounts that were forgotten after this project had read the list."""
        known = self.context.forgotten
        return {
            source: new
            for source, ids in forgotten(self.lake.storage).items()
            if (new := ids - known.get(source, set()))
        }

    def notices(self) -> list[Notice]:
        is_wanted = self.settings.alerts is None or self.settings.alerts.notices
        return list(notices(self.models.inputs)) if is_wanted else []

    def table(self, name: str) -> Table:
        if name not in self.tables:
            raise self._unknown(name, list(self.tables))
        return self.tables[name]

    def select(self, names: Sequence[str], switched_off_too: bool = False) -> dict[TableGroup, list[Table]]:
        """Returns the tables that these names of sources and tables stand for. Without names, it returns all."""
        offered = {s: s.declared_tables() if switched_off_too else s.tables for s in self.groups.values()}
        known = [*self.groups, *(table.name for tables in offered.values() for table in tables)]
        for name in set(names) - set(known):
            raise self._unknown(name, known)
        chosen = {
            source: [table for table in tables if not names or source.name in names or table.name in names]
            for source, tables in offered.items()
        }
        return {source: tables for source, tables in chosen.items() if tables}

    @contextmanager
    def run(self, group: TableGroup, observer: Observer | None = None, name: str = "") -> Iterator[Run]:
        """Opens a run with a scratch folder of this name, which is removed afterwards.

        `forget` lists its accounts before it removes their rows, and a run looks at that list after it has written. So
        one of the two always sees the other, and no row comes back.
        """
        self._claim.check()
        self.context.forgotten  # noqa: B018
        with scratch_folder(self.lake.scratch, name or uuid.uuid4().hex) as scratch:
            run = Run(group, scratch, self.replicas, observer or Observer())
            try:
                yield run
            finally:
                with suppress(StorageDown):  # The run has failed of that already, or the next one will.
                    if accounts := self.forgotten_meanwhile():
                        self.forgetting(accounts).clear(scratch, run.findings)
                        self.lake.clear_leftovers()

    def claim_lake(self, take_over: bool = False) -> None:
        """Has the lake remember these settings. Raises if others keep it, unless it is to be taken from them."""
        self._claim.record(take_over)
        remember_sections(self.lake, self.sources, self.settings.sections)

    def sync(self, run: Run, request: SyncRequest) -> None:
        self.claim_lake()
        if isinstance(run.group, Source):
            sync(run, run.group, request)
        else:
            sync_models(run, self.models, request)

    def rebuild(self, run: Run, tables: Sequence[Table], first: date, last: date) -> None:
        self.claim_lake()
        if isinstance(run.group, Source):
            rebuild(run, run.group, tables, first, last)
        else:
            rebuild_models(run, self.models, tables, first, last)

    @property
    def _claim(self) -> Claim:
        return Claim(self.lake, self.settings.file, self.settings.currency)

    def _unknown(self, name: str, known: list[str]) -> BadUsage:
        similar = " or ".join(get_close_matches(name, known)) or ", ".join(self.groups)
        return BadUsage(f"{name} is not a source or table that the settings switch on. Try {similar}.")
