"""Brings the `ads.*` tables level with their inputs, through the stages that all data takes."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

import pyarrow as pa

from ad_assets.days import CURRENT, describe, now
from ad_assets.engine.events import Answer, Event, Progress, Publish, Recall
from ad_assets.engine.planner import SyncRequest, plan
from ad_assets.engine.rebuild import damaged_files, losses
from ad_assets.engine.run import Run
from ad_assets.engine.stages import run_stages
from ad_assets.errors import Problem
from ad_assets.lake.archive import Manifest, Scope
from ad_assets.lake.dayfile import Damaged
from ad_assets.lake.findings import Finding, Severity, update_notes
from ad_assets.lake.lake import Readings
from ad_assets.lake.ledger import Ledger, Rank, made_at, version
from ad_assets.lake.storage import StorageDown
from ad_assets.lake.table import Check, Table, in_order, without_views
from ad_assets.models.group import Models
from ad_assets.models.recipe import BLANK, Recipe

_CHECKS = 2
_INSTANT = timedelta(microseconds=1)


def sync_models(run: Run, models: Models, request: SyncRequest) -> None:
    def answers() -> Iterator[Event]:
        models.discover_once()
        sources, tables = _read_sources(models), _stored(request.tables)
        with models.lake.reading_once(models.surveyed_tables(), sources):
            work = plan(models, tables, request)
        for table in tables:
            if any(changed.name in table.inputs for changed, days in run.touched.items() if days):
                with models.lake.reading_once([], sources):
                    work = [item for item in work if item.table is not table] + plan(models, [table], request)
            days = [day for item in work if item.table is table for day in item.days]
            yield from _updated(models, table, days, sources)
            run.touched[table].update(days)
        yield from _checked(run, models, tables)
        for table in tables:
            update_notes(models.lake, table, {"": set(run.touched[table])}, run.answered[table], run.findings)
        if any(run.touched.values()):
            warnings = filter(None, [models.bank_problem, *models.troubles()])
            yield from (Finding.of(Severity.WARNING, warning) for warning in warnings)

    run_stages(run, request.tables, answers())
    retired = [table for source in models.retired for table in source.declared_tables()]
    for replica in run.replicas if retired else ():
        try:
            replica.drop_absent_days(retired)
        except Problem as problem:
            run.report(Severity.FAILED, problem)


def rebuild_models(run: Run, models: Models, tables: Sequence[Table], first: date, last: date) -> None:
    """The history of the totals comes back from the archive, and days that are gone or damaged are computed again."""

    def answers() -> Iterator[Event]:
        sources = _read_sources(models)
        for table in _stored(tables):
            with models.lake.reading_once([], sources):
                (policy,), stored = models.policies(table), models.lake.files(table)
            days = [day for day in policy.input_hashes if policy.ripe(day) or day in stored]
            days = [day for day in days if first <= day <= last or day == CURRENT]
            damaged = damaged_files(models.lake, table, days[0], days[-1]) if days else {}
            recalled = Recall(table, models.context.archive.changes(table), damaged=set(damaged))
            yield recalled
            ledgers = models.lake.ledgers(table, set(days) - damaged.keys(), damaged={})
            days = [day for day in days if day not in ledgers or policy.outdated(day, ledgers[day][""])]
            yield from _updated(models, table, days, sources)
            yield from losses(models.lake, recalled, set())
        yield from _checked(run, models, _stored(tables))

    run_stages(run, tables, answers(), recount=True)


def _stored(tables: Sequence[Table]) -> list[Table]:
    return without_views(in_order(tables))


def _read_sources(models: Models) -> Readings:
    """All models of a round see the sources as they stand now. On S3, each look at them takes a second."""
    with models.lake.reading_once(list(models.inputs.owners)) as readings:
        models.inputs.surveys(models.inputs.owners)
    return readings


def _checked(run: Run, models: Models, tables: Sequence[Table]) -> Iterator[Event]:
    """Computes again what has changed meanwhile, so that of racing runs the last leaves the tables right."""
    touched = {day for table in tables for day in run.touched.get(table, ())}
    for _ in range(_CHECKS if touched else 0):
        sources, is_level = _read_sources(models), True
        for table in tables:
            failed = {day for finding in run.findings if finding.table == table.name for day in finding.days}
            with models.lake.reading_once([table], sources):
                stored = models.lake.ledgers(table, touched - failed, damaged={})
                hashes = models.recipe(table).input_hashes(list(stored)) if stored else {}
            if days := [day for day in stored if stored[day][""].input_hash != hashes[day]]:
                is_level = False
                yield from _updated(models, table, days, sources)
        if is_level:
            return


def _updated(models: Models, table: Table, days: list[date], sources: Readings) -> Iterator[Event]:
    if not days:
        return
    recipe = models.recipe(table)
    with models.lake.reading_once([table], sources) as readings:
        stored = models.lake.ledgers(table, days, damaged={})
        # This comes before the rows are read, so that a change in between makes the day due.
        hashes = recipe.input_hashes(days)
        batches = recipe.batches([day for day in days if hashes[day] != BLANK])
    scopes = {day: Scope("", [day], _next_version(stored.get(day, {})), hashes[day]) for day in days}
    if blank := [scopes[day] for day in days if hashes[day] == BLANK]:
        yield _answer(table, blank, table.schema.empty_table())
    for batch in batches:
        yield Progress(f"{table.name}: computing {describe(batch) if len(batch) == 1 else f'{len(batch)} days'}")
        yield from _computed(recipe, table, [scopes[day] for day in batch], readings)
    yield Publish()


def _computed(recipe: Recipe, table: Table, scopes: list[Scope], readings: Readings) -> Iterator[Event]:
    days = [scope.days[0] for scope in scopes]
    try:
        rows = recipe.compute(days, readings)
    except StorageDown:
        raise
    except Problem as problem:
        # Halving finds the damaged file, which then stops only its own day.
        if isinstance(problem, Damaged) and (half := len(scopes) // 2):
            yield from _computed(recipe, table, scopes[:half], readings)
            yield from _computed(recipe, table, scopes[half:], readings)
        else:
            yield Finding.of(Severity.FAILED, problem, table, days=days)
        return
    if Check.COMPLETE in table.checks:  # The ledger, and the history of the totals, must know it too.
        whole = set(rows.filter(rows["complete"])["date"].to_pylist())
        for day, scope in zip(days, scopes, strict=True):
            scope.open_from = date.max if day in whole else day
    yield _answer(table, scopes, rows)


def _answer(table: Table, scopes: list[Scope], rows: pa.Table) -> Answer:
    manifest = Manifest(scopes=scopes, fetched_at=now(), origin=f"{table.short_name}.sql", empties_days=True)
    return Answer(table, manifest, rows=[[rows]])


def _next_version(stored: Ledger) -> str:
    """Returns a version that beats what is stored, even if that came from a clock that was fast."""
    earlier = [made_at(each) for entry in stored.values() for each in (entry.version, entry.newest_empty) if each]
    return version(Rank.VENDOR, max([now(), *(moment + _INSTANT for moment in earlier)]))
