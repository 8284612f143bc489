"""The command `forget` shows what will go, asks, deletes it and prints a receipt."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches

import dagster as dg

from ad_assets.cli.output import confirm, plain, print_table, say
from ad_assets.cli.summary import Summary
from ad_assets.cli.sync import update_models
from ad_assets.days import describe
from ad_assets.engine.imports.archived import list_imports
from ad_assets.engine.removal.accounts import archived_owners, stored_rows
from ad_assets.engine.removal.imports import Undoing
from ad_assets.engine.removal.proof import check_sound
from ad_assets.engine.removal.tables import remove_tables, stored_tables
from ad_assets.errors import BadUsage, Problem
from ad_assets.lake import forgotten
from ad_assets.lake.findings import Severity, listed
from ad_assets.lake.forgotten import Forgotten, change_forgotten
from ad_assets.models import closes
from ad_assets.models.inputs import MONEY
from ad_assets.models.retired import forget_sections
from ad_assets.orchestration.commands import load_and_record
from ad_assets.orchestration.instance import erase_history, keys_under_way, open_instance
from ad_assets.project import Project
from ad_assets.sources.registry import installed

Rows = dict[tuple[str, str], Counter[str]]
"""By source and account, this is how many rows each table has."""

_OUT_OF_REACH = [
    "backups of the lake and of Postgres, older versions in a versioned bucket, and Postgres's log and replicas",
    "what BigQuery or Snowflake keeps for time travel and fail-safe, if the lake is copied there",
    "the settings file, report pages and workbooks that were written, and alerts that were sent",
    "the homes of other machines: run this command there too",
]


def forget_accounts(client: str | None, account: str | None, dry_run: bool, yes: bool) -> int:
    project, summary = Project.open(), Summary()
    stored = _stored_rows(project)
    accounts = _of_client(project, client) if client else _find(project, str(account), stored)
    _check_declared(project, accounts)
    pairs = [(source, each) for source, ids in accounts.items() for each in sorted(ids)]
    lines = [(*pair, len(tables := stored.get(pair, Counter())), f"{tables.total():,}") for pair in pairs]
    print_table(("source", "account", "tables", "rows"), lines, numeric=("tables", "rows"))
    say("These rows go from the tables, their history, the archive, the lake's copies and Dagster's home.")
    say("A closed month keeps its total, with one line without names for each account.")
    forgetting = project.forgetting(accounts, client)
    with project.run(project.models) as run:
        forgetting.check(run.scratch)
    if not _is_agreed("Delete them for good?", dry_run, yes):
        return 0
    with _alone(project) as instance:
        # The ids come first: from here on, neither a sync nor a rebuild stores their rows.
        change_forgotten(project.lake.storage, accounts, set.union)
        project = project.afresh()
        with project.run(project.models) as run:
            receipt = project.forgetting(accounts, client).clear(run.scratch, summary.findings)
        places = _finish(instance, project, summary)
    places = [place for source in forgetting.holdings for place in source.out_of_reach()] + places
    heading = f"Forgotten: {', '.join(map(':'.join, pairs))}. Each id is remembered, so that no sync fetches it again."
    return _report(summary, heading, receipt, places)


def allow_again(client: str | None, account: str | None) -> int:
    project = Project.open()
    accounts = _of_client(project, client) if client else _find(project, str(account), {})
    closes.note_return(project.lake, accounts)
    forgotten.allow_again(project.lake, accounts)
    say("The next sync fetches what the vendor still has. For deliveries that were read before, run `rebuild`.")
    return 0


def forget_table(name: str, dry_run: bool, yes: bool) -> int:
    project, summary = Project.open(), Summary()
    lake, source = project.lake, name.partition(".")[0]
    switched_on = [table.name for group in project.groups.values() for table in group.tables]
    if on := [each for each in switched_on if name in (each, each.partition(".")[0])]:
        cure = "It is computed from the others" if source == "ads" else "Take it out of the settings first"
        raise BadUsage(f"{listed(on, ', ')} is switched on, and the next sync would bring it back. {cure}.")
    # The archive also has folders that are no source's, such as that of the closes.
    is_source = source in installed() or (source.isidentifier() and lake.storage.list(f"tables/{source}/"))
    files = stored_tables(lake, source) if is_source else {}
    copied = (name for each in project.replicas if source != "ad_assets" for name in each.stored_tables(source))
    known = sorted({*files, *copied})
    if not (names := [each for each in known if name in (each, source)]):
        raise BadUsage(f"The lake has nothing of {name}.{_near(name, known)}")
    print_table(("table", "files"), [(each, f"{len(files.get(each, ())):,}") for each in names], numeric=("files",))
    say(
        "They go from the lake, its copies and the archive, and their money from ads.*. Closed months stay as they are."
    )
    models = [table for table in project.models.tables if not table.sql]
    counted = [feed.table for each in project.sources for feed in each.feeds() if feed.kind in MONEY]
    with project.run(project.models):
        check_sound(lake, [*models, *counted])
    if not _is_agreed("Delete them for good?", dry_run, yes):
        return 0
    with _alone(project) as instance:
        receipt = Counter({"files deleted": remove_tables(lake, source, names)})
        forget_sections(lake, names)
        lake.clear_state(
            names, [*(f"notes/{each}.json" for each in names), *(f"{each.replace('.', '/')}.json" for each in names)]
        )
        if name == source:
            lake.clear_state([], [f"{source}/", f"jobs/{source}/"])
        update_models(instance, project, summary)  # After this, no view of ours rests on them.
        for replica in project.replicas:
            receipt.update(f"in {replica.label}: {line}" for line in replica.forget_tables(names))
        places = _finish(instance, project, summary)
    return _report(summary, f"Forgotten: {listed(names, ', ')}.", receipt, places)


def forget_import(import_id: str, dry_run: bool, yes: bool) -> int:
    project, summary = Project.open(), Summary()
    imported = next((each for each in list_imports(project.context.archive) if each.id == import_id), None)
    if imported is None:
        raise BadUsage(f"No import has the id {import_id}. `ad-assets import --list` shows them.")
    owners = {table.name: (source, table) for source, tables in project.holdings.items() for table in tables}
    if imported.table not in owners:
        raise BadUsage(f"The settings no longer declare {imported.table}. Put its section back, and run this again.")
    source, table = owners[imported.table]
    what = f"{imported.file}: {table.name}, account {', '.join(imported.accounts)}, {describe(imported.days)}"
    say(f"{what}. Its days will be as they were without it.")
    undoing = Undoing(source, table, imported)
    with project.run(source) as run:
        undoing.check(run.scratch)
    for replica in project.replicas:
        replica.diagnose()
    if not _is_agreed("Delete this import for good?", dry_run, yes):
        return 0
    with _alone(project) as instance:
        load_and_record(instance, project, source, summary, undoing.undo)
        if any(finding.severity is Severity.FAILED for finding in summary.findings):
            say("The import is still listed. Mend the cause, and run the command again.")
        else:
            undoing.finish()
            print(plain(f"Forgotten: {what}."))
            project.models.drop_abandoned_days()
            for replica in project.replicas:
                replica.drop_absent_days([table, *(each for each in project.models.tables if not each.sql)])
        _finish(instance, project, summary)
    return summary.print()


def _is_agreed(question: str, dry_run: bool, yes: bool) -> bool:
    if dry_run:
        say("A dry run: nothing was changed.")
    else:
        confirm(question, yes)
    return not dry_run


@contextmanager
def _alone(project: Project) -> Iterator[dg.DagsterInstance]:
    """Dagster's history cannot be erased under a run that is writing it."""
    with open_instance(project) as instance:
        if any(keys_under_way(instance, group) for group in project.groups.values()):
            raise Problem("A run is under way, and nothing was changed. Run the command again when it has ended.")
        yield instance


def _finish(instance: dg.DagsterInstance, project: Project, summary: Summary) -> list[str]:
    """Brings all that is derived level with the lake. Returns the places that are out of reach."""
    is_ours = erase_history(instance)
    update_models(instance, project, summary)
    for key in (key for table in project.models.tables for key in project.context.archive.displaced(table)):
        project.lake.storage.delete(key)  # Earlier releases kept the damaged files of `ads.*`.
    for replica in project.replicas:
        replica.clear_traces()
    project.lake.clear_leftovers()
    return _OUT_OF_REACH if is_ours else [*_OUT_OF_REACH, "the Dagster instance, which is not ours alone"]


def _report(summary: Summary, heading: str, done: Counter[str], out_of_reach: list[str]) -> int:
    if failed := summary.print():
        say("Not all is gone yet. Mend the cause, and run the command again.")
        return failed
    lines = [f"  {what}" if what.startswith("in ") else f"  {count:,} {what}" for what, count in done.items()]
    print(plain("\n".join([heading, *lines, "Out of this command's reach:", *(f"  {each}" for each in out_of_reach)])))
    return 0


def _stored_rows(project: Project) -> Rows:
    found: Rows = {key: Counter() for key in closes.accounts(project.lake)}
    for source, tables in project.holdings.items():
        for account, rows in stored_rows(source, tables).items():
            found.setdefault((source.name, account), Counter()).update(rows)
    return found


def _check_declared(project: Project, accounts: Forgotten) -> None:
    """Only a table's declaration tells whose its rows are."""
    declared = {table.name for tables in project.holdings.values() for table in tables}
    for name in (name for source in accounts for name in stored_tables(project.lake, source) if name not in declared):
        raise BadUsage(
            f"Nothing was changed: the lake holds {name}, which the settings do not declare. Put its section back, "
            f"or remove it whole with `ad-assets forget --table {name}`."
        )


def _of_client(project: Project, name: str) -> Forgotten:
    if name not in project.settings.clients:
        raise BadUsage(f"{name} is not in [clients].{_near(name, list(project.settings.clients))}")
    accounts: Forgotten = {}
    for source, account in project.settings.clients[name].ids:
        accounts.setdefault(source, set()).add(account)
    return accounts


def _find(project: Project, wanted: str, stored: Rows) -> Forgotten:
    known = {*stored, *((source, each) for source, ids in project.context.forgotten.items() for each in ids)}
    known |= {(source.name, each) for source in project.sources for each in source.account_ids(source.tables)}
    if not _called(wanted, known):  # Its rows may have left the sheets, and be in the archive alone.
        known |= {
            (each.name, name) for each, tables in project.holdings.items() for name in archived_owners(each, tables)
        }
    if not (found := _called(wanted, known)):
        raise BadUsage(f"The lake has no account {wanted}.{_near(wanted, sorted(account for _, account in known))}")
    if len(found) > 1:
        raise BadUsage(f"Several sources have the account {wanted}. Write {' or '.join(map(':'.join, found))}.")
    return {source: {account} for source, account in found}


def _called(wanted: str, known: set[tuple[str, str]]) -> list[tuple[str, str]]:
    return sorted(key for key in known if key[1] and wanted in (key[1], ":".join(key)))


def _near(name: str, known: list[str]) -> str:
    similar = get_close_matches(name, known, n=1)
    return f" Did you mean {similar[0]}?" if similar else " Check the settings, or `FROM ads.accounts`."
