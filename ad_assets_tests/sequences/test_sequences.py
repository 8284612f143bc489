"""No sequence of commands changes money unseen. docs/faults.md lists the six statements that hold after each step."""

import os
import re
import shutil
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path

import pytest
import time_machine
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from ad_assets.days import DAY, today
from ad_assets.engine.planner import SyncRequest
from ad_assets.lake.query import View, sql
from ad_assets.sandbox import Sandbox
from ad_assets_tests.engine.removal.traces import traces
from ad_assets_tests.postgres.copies import in_lake, in_postgres, query
from ad_assets_tests.sequences.books import PER_DOLLAR, Books
from ad_assets_tests.sequences.company import SHEET_ACCOUNTS, TABLES, Company, new_world
from ad_assets_tests.site import Site, ago
from ad_assets_tests.warehouse import copies as warehouse

FIRST = datetime(2027, 1, 6, 15, tzinfo=UTC)
LAST_DAY = FIRST.date() + 22 * DAY
picks, flags = st.integers(0, 999), st.booleans()
clients = st.sampled_from(["acme", "bolt"])


def picked(choices, pick):
    return choices[pick % len(choices)] if choices else None


class Commands(RuleBasedStateMachine):
    def __init__(self, postgres_server):
        super().__init__()
        self.postgres_server, self.stack, self.steps = postgres_server, ExitStack(), 0
        folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.clock = self.stack.enter_context(time_machine.travel(FIRST))
        sandbox = self.stack.enter_context(Sandbox(folder / "vendors", new_world()))
        self.database = postgres_server.new_database()
        os.environ.update(sandbox.environment, DATABASE_URL=self.database)
        self.site, self.books = Site(folder / "site", sandbox), Books()
        self.company = Company(self.site, self.books)
        self.imports, self.names = {}, iter(range(1000))
        self.is_synced, self._checked = False, None

    def teardown(self):
        self.stack.close()
        query(self.postgres_server.url(), f"DROP DATABASE {self.database.rpartition('/')[2]} WITH (FORCE)")

    @initialize()
    def first_sync(self):
        self.company.add_days()
        self._sync()

    # What the vendors and the sheet's owner do.

    @precondition(lambda self: today() < LAST_DAY and self.company.on)
    @rule()
    def sync_on_the_next_day(self):
        self.clock.shift(DAY)
        self.company.add_days()
        self._sync()

    @rule(pick=picks, percent=st.integers(1, 9))
    def restate(self, pick, percent):
        if key := picked([k for k, day in self.books.days.items() if not day.has("accept", "keep")], pick):
            day = self.books.days[key]
            day.served = {name: amount * (100 + percent) // 100 for name, amount in day.sound.items()}

    @rule(pick=picks, which=picks)
    def send_a_bad_answer(self, pick, which):
        if key := picked([k for k in self._mature() if not self.books.days[k].has("accept", "keep")], pick):
            day = self.books.days[key]
            name = picked(sorted(day.sound), which)
            day.served = day.sound | {name: day.sound[name] // 4}
            self._fetch_again(key)

    @rule(pick=picks, name=st.sampled_from(SHEET_ACCOUNTS), fee=st.integers(50, 500))
    def edit_the_sheet(self, pick, name, fee):
        self.company.sheet[picked(sorted({day for day, _ in self.company.sheet}), pick), name] = 2 * fee
        self.company.save_sheet()
        self.is_synced = False

    # A person's word.

    @rule(pick=picks, word=st.sampled_from(["accept", "keep"]))
    def accept_or_keep(self, pick, word):
        def is_open(day):
            _, held, _, displaced = day.standing
            return not day.has("import") and (held or (word == "keep" and displaced))

        if key := picked([key for key in self._fetched() if is_open(self.books.days[key])], pick):
            self.books.days[key].events.append((word, None, None))
            self._fetch_again(key, "--accept-figures" if word == "accept" else "--keep-stored")

    @rule(pick=picks, is_wrong=flags)
    def import_a_day(self, pick, is_wrong):
        days = self.books.days
        keys = [key for key in self._mature() if key[0] == "adx" and not days[key].has("import", "accept", "keep")]
        if key := picked(keys, pick):
            name, (_, code, date) = f"export{next(self.names)}.csv", key
            amount = days[key].sound[code] * 5 if is_wrong else days[key].sound[code] + 2
            (self.site.folder / name).write_text(f"Date,Site,Ad Exchange revenue\n{date},{name}.example,{amount}\n")
            facts = ("--account", code, "--currency", "USD", "--time-zone", "UTC", "--replace", "--accept-figures")
            self._run("import", "adx.revenue", self.site.folder / name, *facts)
            days[key].events.append(("import", {code: amount}, name))
            self.imports[name] = key

    @precondition(lambda self: self.imports)
    @rule(pick=picks, is_damaged=flags)
    def undo_an_import(self, pick, is_damaged):
        name = picked(sorted(self.imports), pick)
        (import_id,) = re.findall(rf"^\s*(\w+) .* {name}", self.site.cli("import", "--list").stdout, re.MULTILINE)
        day = self.books.days[self.imports[name]]
        if is_damaged:
            with self._damaged(lambda path: ".import" not in path.name, "raw/adx/revenue/*/*.gz"):
                is_stored = next(amounts for _, amounts, of in day.events if of == name) == day.stored
                self._run("forget", "--import", import_id, "--yes", status=1 if is_stored else 0)
            if is_stored:
                return
        else:
            self._run("forget", "--import", import_id, "--yes")
        day.events = [event for event in day.events if event[2] != name]
        del self.imports[name]
        # A close is a record, so a month that was closed with the file's rows keeps them.
        assert [key for key in traces(self.site, [name]) if not re.match("raw/closes/|tables/ads/closes/", key)] == []

    # Changes of the settings.

    @precondition(lambda self: "files" in self.company.on)
    @rule(how=st.sampled_from(["rename", "move", "rename and move"]))
    def rename_or_move_the_sheet(self, how):
        company = self.company
        if "rename" in how:
            company.section = f"fees{next(self.names)}"
        if "move" in how:
            (self.site.folder / company.path).unlink()
            company.path = f"./moved{next(self.names)}/fees.csv"
            company.save_sheet()
        self._settings_changed()

    @precondition(lambda self: self._undecided())
    @rule(pick=picks, counts=flags)
    def say_what_became_of_a_section(self, pick, counts):
        name = picked(self._undecided(), pick)
        if counts:
            self.company.off_sections.add(name)
            self._settings_changed()
        else:
            self._run("forget", "--table", f"files.{name}", "--yes")
            del self.books.sheets[name]
            assert f"files.{name}" not in self._copied()

    @rule(pick=picks)
    def move_an_account(self, pick):
        account, own = picked(self.company.accounts, pick), self.company.clients
        giver, taker = sorted(own, key=lambda name: account not in own[name])
        own[giver], own[taker] = [each for each in own[giver] if each != account], [*own[taker], account]
        self._settings_changed()

    @rule(source=st.sampled_from(["amazon", "appsflyer", "files"]))
    def remove_or_add_a_source(self, source):
        self.company.on ^= {source}
        if source == "files" and source in self.company.on:
            self.company.section = f"fees{next(self.names)}"
        self._settings_changed()

    @precondition(lambda self: "amazon" not in self.company.on and self._has("amazon"))
    @rule()
    def forget_a_removed_source(self):
        self._run("forget", "--table", "amazon", "--yes")
        for key in (key for key in self.books.days if key[0] == "amazon"):
            self.books.days[key].events = []
        assert [path for path in self.site.lake.glob("*/amazon/**/*") if path.is_file()] == []
        assert [name for name in self._copied() if name.startswith("amazon.")] == []

    @rule()
    def change_the_currency(self):
        self.company.currency = "EUR" if self.company.currency == "USD" else "USD"
        self._settings_changed()

    # Closing, deleting and repairing.

    @rule(client=st.none() | clients, again=flags)
    def close(self, client, again):
        company, close = self.company, self.books.close
        was_frozen = self.site.value("SELECT max(closed_at) FROM ads.closes") or "2000-01-01"
        goes_through = close.close(self.books.by_account(), company.clients, client, company.currency, again)
        arguments = [*(["--client", client] if client else []), *(["--again"] if again else [])]
        self._run(*self._close(*arguments), "--allow-incomplete", status=0 if goes_through else 1)
        stored = self.books.sheets.get(company.section, {}) if "files" in company.on else company.sheet
        edited = {str(day) for (day, name), fee in company.sheet.items() if stored.get((day, name)) != fee}
        frozen = f"SELECT date FROM ads.closes WHERE complete AND source = 'files' AND closed_at > '{was_frozen}'"
        assert edited.isdisjoint(row["date"] for row in self.site.sql(frozen))

    @rule(pick=picks, whose=st.sampled_from(["account", "account", "client"]), trouble=st.sampled_from("--rd"))
    def forget(self, pick, whose, trouble):
        """Either a file is damaged, or a sync has begun and has no run yet."""
        company = self.company
        client = picked(sorted(company.clients), pick) if whose == "client" else None
        accounts = company.clients[client] if client else [picked(sorted(self.books.by_account()), pick)]
        if None in accounts or len(self.books.forgotten | set(accounts)) > len(company.accounts) - 3 or not accounts:
            return
        command = ("forget", *(("--client", client) if client else ("--account", ":".join(accounts[0]))), "--yes")
        if trouble == "d":
            with self._damaged(lambda _: True, f"tables/ads/spend/date={ago(1)}/*"):
                self._run(*command, status=1)
            return
        begun = self.site.project
        for source in begun.sources if trouble == "r" else ():
            source.discover_once()
            source.account_ids(source.tables)
        query(self.database, "ANALYZE")
        self._run(*command)
        self.books.forget(accounts)
        self.books.close.forget(accounts, company.clients, client)
        self.imports = {name: key for name, key in self.imports.items() if key[:2] not in accounts}
        for source in (each for each in begun.sources if trouble == "r" and each.name in ("adx", "amazon")):
            with begun.run(source) as run:
                begun.sync(run, SyncRequest(source.tables, [ago(0)]))
            self._note_answers(key for key in self._fetched() if key[::2] == (source.name, ago(0)))
            self.site.fetch("ads")

    @rule(is_damaged=flags)
    def prune(self, is_damaged):
        """While the newest answer is damaged, an older one is the only copy of its days."""
        files = sorted(self.site.lake.glob("raw/adx/revenue/*/*.csv.gz"), key=lambda path: path.stat().st_mtime_ns)
        with self._damaged(lambda path: is_damaged and path in files[-2:], "raw/adx/revenue/*/*.gz"):
            days = "SELECT DISTINCT date, network_code FROM adx.revenue ORDER BY ALL"
            before = is_damaged and _rows(self.company.rebuilt(), days)
            self._run("prune", "--unsettled", "--yes")
            assert not is_damaged or _rows(self.company.rebuilt(), days) == before

    @rule(pick=picks, how=st.sampled_from(["sound", "damaged", "deleted"]))
    def rebuild(self, pick, how):
        before, files = self._figures(self.site.project), sorted(self.site.lake.glob("tables/*/*/date=*/*.parquet"))
        path = picked([each for each in files if "appsflyer" in self.company.on or "appsflyer" not in each.parts], pick)
        if how == "damaged":
            path.write_bytes(path.read_bytes()[:-20] + bytes(20))
        if how == "deleted":
            path.unlink()
        self._run("rebuild")
        assert self._figures(self.site.project) == before

    @rule()
    def lose_the_home(self):
        shutil.rmtree(self.site.project.settings.home_folder)
        self.site.project.settings.home_folder.mkdir()

    # What holds after every step.

    @invariant()
    def the_six_statements_hold(self):
        self.steps += 1
        if self._checked != (state := (self._files("tables", "raw"), self.site.settings_file.read_text())):
            self._checked = state
            self._each_accounts_money_counts_once()
            self._a_close_is_a_record()
            self._nothing_names_the_forgotten()
            self._every_copy_equals_the_lake()

    def _each_accounts_money_counts_once(self):
        money, rate = self.books.money(), PER_DOLLAR[self.company.currency]
        waiting = {key[2] for key in self._fetched() if self.books.days[key].needs_a_word}
        for name in self._undecided():
            waiting |= {
                day for day, account in self.books.sheets[name] if ("files", account) not in self.books.forgotten
            }
        for row in _rows(self.site.project, "FROM ads.daily"):
            day, expected = row["date"], {"spend": 0, "ad_revenue": 0}
            for (source, _), amount in money.get(day, {}).items():
                expected["ad_revenue" if source == "adx" else "spend"] += amount * rate
            assert {column: Fraction(row[column] or 0) for column in expected} == expected, day
            assert not (row["complete"] and day in waiting), day
            assert row["complete"] or day in waiting or day >= today() or not self.is_synced, row

    def _a_close_is_a_record(self):
        close, total = (
            self.books.close,
            "SELECT coalesce(sum(spend), 0) + coalesce(sum(revenue), 0) AS n FROM ads.closes",
        )
        assert Fraction(_rows(self.site.project, total)[0]["n"]) == close.total
        for client, accounts in ((None, ()), *self.company.clients.items()):
            lines = close.of_client(client, accounts) if client else close.lines
            if lines and close.has_closed(client, accounts):
                printed = self.site.cli(*self._close("--reprint", *(["--client", client] if client else []))).stdout
                heads, _, (*amounts, currency) = (re.split(r"\s{2,}", line.strip()) for line in printed.splitlines())
                found = sum(
                    Fraction(n.replace(",", "")) for h, n in zip(heads, amounts, strict=False) if "sales" not in h
                )
                assert found == sum(line[2] for line in lines) * PER_DOLLAR[currency] / PER_DOLLAR[close.currency]

    def _nothing_names_the_forgotten(self):
        if gone := self.books.forgotten:
            words = [*(self.company.words[account] for account in gone), *(f"{name} / " for _, name in gone)]
            assert traces(self.site, words) == []
            ids = traces(self.site, [name for _, name in gone])
            assert set(ids) <= {"raw/forgotten.json", "raw/ads/sources.json"} | {each for each in ids if each[0] == "/"}
            statistics = query(self.database, "SELECT s::text FROM pg_stats s WHERE schemaname !~ '^(pg_|info)'")
            warehouse = (self.site.folder / "warehouse.duckdb").read_bytes().decode("latin-1")
            text = f"{self.postgres_server.dump(self.database)} {statistics} {warehouse}".lower()
            assert [word for word in (*words, *(name for _, name in gone)) if word.lower() in text] == []

    def _every_copy_equals_the_lake(self):
        project = self.site.project
        assert self._figures(self.company.rebuilt()) == self._figures(project)
        copied = self._copied()
        compared = [each for each in project.tables.values() if each.short_name in _COPIED or each.source == "files"]
        for table in compared:
            names = [column.name for column in table.columns if not column.provenance]  # A re-read is not copied.
            rows = in_lake(project.lake, table, names) if project.lake.files(table) else {}
            assert (in_postgres(self.database, table, names) if table.name in copied else {}) == rows, table.name
        warehouse.assert_level(project, [table for table in compared if table.name in copied])
        # A section that left the settings before it had stored anything leaves an empty table.
        for name in (name for name in copied - project.tables.keys() if name.startswith(("files.", "amazon."))):
            assert query(self.database, f"SELECT * FROM {name}") == [], name

    # The steps' shared parts.

    def _run(self, *arguments, status=0):
        """A command that refuses has changed nothing. `close` brings `ads.*` up to date first, whatever comes of it."""
        folders = ("raw/closes", "tables/files") if arguments[0] == "close" else ("raw", "tables")
        before = self._files(*folders)
        self.site.cli(*arguments, status=status)
        assert status == 0 or self._files(*folders) == before

    def _sync(self):
        company = self.company
        company.deliver()
        self._run("sync")
        self._note_answers(self._fetched())
        if "files" in company.on:
            self.books.sheets[company.section] = dict(company.sheet)
        self.is_synced = True

    def _fetch_again(self, key, *word):
        """A delivery has all days, but only the one is read."""
        source, unit, day = key
        if source == "appsflyer" and not word:
            self.company.deliver()
            self._run("sync", source)
            self._note_answers(each for each in self._fetched() if each[0] == source)
            return
        self._run("sync", TABLES[source], "--from", day, "--to", day, *(["--account", unit] if unit else []), *word)
        self._note_answers([key] if unit else [])

    def _note_answers(self, keys):
        for key in keys:
            day = self.books.days[key]
            served = {name: amount for name, amount in day.served.items() if (key[0], name) not in self.books.forgotten}
            day.events.append(("answer", served, None))
            day.read_on = today()

    def _settings_changed(self):
        self.company.save_settings()
        self.site.fetch("ads")
        self.is_synced = False

    def _copied(self):
        return {name for (name,) in query(self.database, "SELECT schemaname || '.' || tablename FROM pg_tables")}

    def _fetched(self):
        """The days of the accounts that are switched on, as far as the vendors know them."""
        return [key for key in self.books.days if key[0] in self.company.on and key[:2] not in self.books.forgotten]

    def _mature(self):
        """Those that were first read on a day on which they were over, and last when they were three days old."""
        days = self.books.days
        return [key for key in self._fetched() if days[key].stored and days[key].read_on - key[2] >= 3 * DAY]

    def _undecided(self):
        live = [self.company.section] if "files" in self.company.on else []
        return sorted(self.books.sheets.keys() - self.company.off_sections - set(live))

    def _has(self, source):
        return any(day.events for key, day in self.books.days.items() if key[0] == source)

    def _close(self, *arguments):
        return "close", "2027-01", "--output", self.site.folder / "close.xlsx", *arguments

    def _files(self, *folders):
        paths = (path for folder in folders for path in (self.site.lake / folder).rglob("*") if path.is_file())
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in paths}

    def _figures(self, project):
        queries = (
            "SELECT date, spend, ad_revenue, complete FROM ads.daily",
            "SELECT date, source, account_id, sum(spend) AS spend FROM ads.spend GROUP BY ALL",
            "SELECT date, table_name, account_id, state, rows FROM ads.coverage WHERE rows > 0",
            "FROM ads.closes",
        )
        return [_rows(project, f"{each} ORDER BY ALL") for each in queries]

    def _damaged(self, is_chosen, pattern):
        """Within the block these files are cut short. Those that are still there afterwards are put right."""
        stack = ExitStack()
        for path in filter(is_chosen, list(self.site.lake.glob(pattern))):
            content = path.read_bytes()
            path.write_bytes(content[: len(content) // 2])
            stack.callback(lambda path=path, content=content: path.exists() and path.write_bytes(content))
        return stack


_COPIED = {
    "revenue",
    "sp_campaigns",
    "profiles",
    "cost_channel",
    "spend",
    "daily",
    "closes",
    "accounts",
    "client_daily",
}


def _rows(project, text):
    return sql(project.lake, text, {name: View(table) for name, table in project.tables.items()}).to_pylist()


def run(postgres_server, number, examples, steps):
    """Returns how many steps were checked. Nothing is shrunk, since a step takes seconds."""
    machines = []

    @seed(number)
    def machine():
        machines.append(Commands(postgres_server))
        return machines[-1]

    limits = settings(max_examples=examples, stateful_step_count=steps, phases=[Phase.generate], derandomize=False)
    run_state_machine_as_test(machine, settings=limits)
    return sum(each.steps for each in machines)


def test_a_short_sequence_keeps_the_money_right(postgres_server):
    assert run(postgres_server, 0, examples=1, steps=7) > 5


@pytest.mark.soak
def test_long_sequences_keep_the_money_right(postgres_server):
    """`SEQUENCE_SEED` is the first seed, and `SEQUENCE_MINUTES` is how long new ones are tried."""
    number, minutes = (int(os.environ.get(f"SEQUENCE_{name}", usual)) for name, usual in (("SEED", 1), ("MINUTES", 10)))
    deadline = time.monotonic() + 60 * minutes
    while True:
        print(f"Seed {number}: {run(postgres_server, number, examples=4, steps=40)} steps", flush=True)
        number += 1
        if time.monotonic() > deadline:
            break
