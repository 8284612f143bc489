"""`forget`: what will go, the question, the work and the receipt."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from functools import partial

import dagster as dg

from ad_assets.cli.output import confirm, plain, print_table, say
from ad_assets.cli.summary import Summary
from ad_assets.cli.sync import update_models
from ad_assets.days import describe
from ad_assets.engine.imports.archived import list_imports
from ad_assets.engine.removal import accounts as removal
from ad_assets.engine.removal.imports import remove_import, undo_import
from ad_assets.engine.run import Run
from ad_assets.engine.source import Source
from ad_assets.engine.stages import run_stages
from ad_assets.errors import BadUsage, Problem
from ad_assets.lake.findings import Severity
from ad_assets.lake.forgotten import change_forgotten
from ad_assets.models import closes
from ad_assets.orchestration.commands import load_and_record
from ad_assets.orchestration.instance import erase_history, keys_under_way, open_instance
from ad_assets.project import Project

AccountIds = dict[str, set[str]]
"""Ids, by source."""

_OUT_OF_REACH = [
    "backups of the lake and of Postgres, older versions in a versioned bucket, and Postgres's log and replicas",
    "the settings file, report pages and workbooks that were written, and alerts that were sent",
    "the homes of other machines: run this command there too",
]


def forget_accounts(client: str | None, account: str | None, dry_run: bool, yes: bool) -> int:
    project, summary = Project.open(), Summary()
    stored = {source: removal.stored_rows(source) for source in project.stored_sources}
    accounts = _of_client(project, client) if client else _find(project, str(account), stored)
    pairs = [(source, each) for source, ids in accounts.items() for each in sorted(ids)]
    lines = [
        (source.name, each, len(tables := by_account.get(each, Counter())), f"{tables.total():,}")
        for source, by_account in stored.items()
        for each in sorted(accounts.get(source.name, ()))
    ]
    print_table(("source", "account", "tables", "rows"), lines, numeric=("tables", "rows"))
    say("These rows go from the tables, their history, the archive, the closes, Postgres and Dagster's home.")
    if dry_run:
        say("A dry run: nothing was changed.")
        return 0
    confirm("Delete them for good?", yes)
    receipt = Counter[str]()
    with _alone(project) as instance:
        # The ids come first: from here on, neither a sync nor a rebuild stores their rows.
        for name, ids in accounts.items():
            change_forgotten(project.lake.storage, name, ids.union)
        project = Project.open(project.settings)
        sources = [source for source in project.stored_sources if source.name in accounts]
        for source in sources:
            with project.run(source, summary) as run:
                receipt += removal.forget_accounts(source, run.scratch)
                receipt.update(_forget_in_postgres(run, source, client))
            summary.findings += run.findings
        receipt["rows of closed months"] += sum(closes.forget(project.lake, pairs, client).values())
        is_ours = erase_history(instance)
        update_models(instance, project, summary)
        project.lake.clear_leftovers()
    if failed := summary.print():
        say("Not all is gone yet. Mend the cause, and run the command again.")
        return failed
    out_of_reach = [place for source in sources for place in source.out_of_reach()] + _OUT_OF_REACH
    _print_receipt(pairs, +receipt, out_of_reach + ["the Dagster instance, which is not ours alone"] * (not is_ours))
    return 0


def allow_again(client: str | None, account: str | None) -> int:
    project = Project.open()
    accounts = _of_client(project, client) if client else _find(project, str(account), {})
    for name, ids in accounts.items():
        change_forgotten(project.lake.storage, name, lambda known, ids=ids: known - ids)  # type: ignore[misc]
    say("The next sync fetches what the vendor still has. For deliveries that were read before, run `rebuild`.")
    return 0


def forget_import(import_id: str, dry_run: bool, yes: bool) -> int:
    project, summary = Project.open(), Summary()
    imported = next((each for each in list_imports(project.context.archive) if each.id == import_id), None)
    if imported is None:
        raise BadUsage(f"No import has the id {import_id}. `ad-assets import --list` shows them.")
    owners = {table.name: (source, table) for source in project.stored_sources for table in source.declared_tables()}
    if imported.table not in owners:
        raise BadUsage(f"The settings no longer declare {imported.table}. Put its section back, and run this again.")
    source, table = owners[imported.table]
    what = f"{imported.file}: {table.name}, account {', '.join(imported.accounts)}, {describe(imported.days)}"
    say(f"{what}. Its days will be as they were without it.")
    if dry_run:
        say("A dry run: nothing was changed.")
        return 0
    confirm("Delete this import for good?", yes)
    with _alone(project) as instance:
        erase_history(instance)
        undo = partial(undo_import, source=source, table=table, imported=imported)
        load_and_record(instance, project, source, summary, undo)
        update_models(instance, project, summary)
        if any(finding.severity is Severity.FAILED for finding in summary.findings):
            say("The import is still listed. Mend the cause, and run the command again.")
        else:
            remove_import(source, table, imported)
            update_models(instance, project, summary)
            print(plain(f"Forgotten: {what}."))
    return summary.print()


@contextmanager
def _alone(project: Project) -> Iterator[dg.DagsterInstance]:
    """A run that began earlier would write the rows back."""
    with open_instance(project) as instance:
        if any(keys_under_way(instance, group) for group in project.groups.values()):
            raise Problem("A run is under way, and nothing was changed. Stop the daemon, or let the run end.")
        yield instance


def _forget_in_postgres(run: Run, source: Source, client: str | None) -> list[str]:
    tables = [table for table in source.declared_tables() if source.lake.files(table)]
    lines = run.postgres.forget(tables, source.forgotten, [client] if client else []) if run.postgres else []
    run_stages(run, tables, ())
    return [f"in Postgres: {line}" for line in lines]


def _of_client(project: Project, name: str) -> AccountIds:
    if name not in project.settings.clients:
        raise BadUsage(f"{name} is not in [clients].{_near(name, list(project.settings.clients))}")
    accounts: AccountIds = {}
    for owner, account in project.settings.clients[name].ids:
        accounts.setdefault(owner, set()).add(account)
    for source in project.stored_sources:
        if source.name in accounts:
            removal.check_can_forget(source)
    return accounts


def _find(project: Project, wanted: str, stored: dict[Source, dict[str, Counter[str]]]) -> AccountIds:
    known = {
        (source, account)
        for source in project.stored_sources
        for account in (*stored.get(source, ()), *source.forgotten, *source.account_ids(source.tables))
        if account
    }
    found = sorted((s.name, account) for s, account in known if wanted in (account, f"{s.name}:{account}"))
    if not found:
        for source in project.stored_sources:
            if wanted.startswith(f"{source.name}:") or wanted in (table.short_name for table in source.tables):
                removal.check_can_forget(source)
        raise BadUsage(f"The lake has no account {wanted}.{_near(wanted, sorted(account for _, account in known))}")
    if len(found) > 1:
        raise BadUsage(f"Several sources have the account {wanted}. Write {' or '.join(map(':'.join, found))}.")
    return {source: {account} for source, account in found}


def _near(name: str, known: list[str]) -> str:
    similar = get_close_matches(name, known, n=1)
    return f" Did you mean {similar[0]}?" if similar else " Check the settings, or `FROM ads.accounts`."


def _print_receipt(pairs: list[tuple[str, str]], done: Counter[str], out_of_reach: list[str]) -> None:
    lines = [f"Forgotten: {', '.join(map(':'.join, pairs))}. Only these ids are kept, so that no run fetches them."]
    lines += [f"  {what}" if what.startswith("in Postgres") else f"  {count:,} {what}" for what, count in done.items()]
    lines += ["Out of this command's reach:", *(f"  {place}" for place in out_of_reach)]
    print(plain("\n".join(lines)))
