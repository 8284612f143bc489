"""Imported days face the same rules and evidence as a vendor's."""

import json
import re
from datetime import date

import pytest

from ad_assets.days import DAY, now
from ad_assets.engine.imports.archived import list_imports
from ad_assets.engine.states import State
from ad_assets.sandbox import World
from ad_assets_tests.engine.importing import load, rebuild, save
from ad_assets_tests.site import ago

TABLE = "adx.revenue"
FACTS = {"currency": "USD", "time_zone": "America/New_York"}
FLAGS = ("--currency", "USD", "--time-zone", "America/New_York")
OLD = date(2023, 3, 1)  # Ad Manager has forgotten it


@pytest.fixture
def world():
    return World(networks=1, profiles=0)


@pytest.fixture
def code(site, sandbox):
    site.configure("adx")
    return sandbox.world.networks[0].code


def export(site, name, amounts):
    return save(site, name, "Date,Ad Exchange revenue\n" + "".join(f"{d},{a:.2f}\n" for d, a in amounts.items()))


def steady(first, days):
    return {first + n * DAY: 500 + n for n in range(days)}


def revenue(site):
    rows = site.sql(f"SELECT date, sum(revenue) AS total FROM {TABLE} GROUP BY 1")
    return {date.fromisoformat(row["date"]): row["total"] for row in rows}


def states(site, code, days):
    found = site.states(TABLE)
    return [found[day, code] for day in days]


@pytest.mark.parametrize("import_first", [True, False])
def test_an_import_and_an_empty_answer_give_the_same_in_either_order(site, sandbox, code, import_first):
    sandbox.world.events.pause(code, day := ago(3), 1)
    file = export(site, "a.csv", {day: 77})
    steps = [lambda: load(site, TABLE, file, **FACTS), lambda: site.fetch(TABLE, days=[day])]
    for step in steps if import_first else reversed(steps):
        step()
    assert (revenue(site), states(site, code, [day])) == ({day: 77}, [State.HELD])
    rebuild(site, TABLE)
    assert (revenue(site), states(site, code, [day])) == ({day: 77}, [State.HELD])
    assert "add --replace" in site.cli("import", TABLE, file, *FLAGS, "--dry-run").stderr

    assert load(site, TABLE, file, replace=True, **FACTS) == {day: "replaces"}
    assert (revenue(site), states(site, code, [day])) == ({day: 77}, [State.STORED])


def test_a_file_that_lacks_much_of_a_day_is_held_until_the_user_vouches_for_it(site, code):
    site.fetch(TABLE, days=[day := ago(3)])
    vendors, file = revenue(site), export(site, "one_site.csv", {day: 30})

    assert load(site, TABLE, file, **FACTS) == {day: "outranked"}
    assert not list_imports(site.project.context.archive)
    assert load(site, TABLE, file, replace=True, **FACTS) == {day: "held"}
    rebuild(site, TABLE)
    assert (revenue(site), states(site, code, [day])) == (vendors, [State.HELD])

    assert load(site, TABLE, file, replace=True, accept_figures=True, **FACTS) == {day: "replaces"}
    rebuild(site, TABLE)
    assert (revenue(site), states(site, code, [day])) == ({day: 30}, [State.STORED])


def test_a_file_is_tied_out_against_the_vendors_total_however_much_later_it_comes(site, code, clock):
    site.fetch("adx.totals", days=[day := ago(3)])
    clock.shift(2 * DAY)
    file = export(site, "one_site.csv", {day: 30})

    assert "is doubtful" in site.cli("import", TABLE, file, *FLAGS, "--dry-run").stderr
    load(site, TABLE, file, **FACTS)
    assert site.states(TABLE)[day, code] is State.DOUBTFUL
    assert site.states("adx.totals")[day, code] is State.STORED


def test_a_dry_run_warns_of_all_that_the_real_run_does(site, code):
    leap = OLD + 8 * DAY
    amounts = steady(OLD, 10) | {leap: 90_000}
    rows = "".join(f"{day},{amount}.00,$1.50,x\n" for day, amount in amounts.items())
    command = ("import", TABLE, save(site, "a.csv", f"Date,Ad Exchange revenue,Net,Note\n{rows}"), *FLAGS)

    dry, real = (re.findall("warning: .*", site.cli(*command, *flags).stderr) for flags in (["--dry-run"], []))
    assert dry == real
    assert "look like money and are not counted: 'Net'." in dry[0]
    assert f"is doubtful for {leap}. The revenue is 90,000.00 USD" in dry[2]

    site.change(start_date=OLD)
    assert states(site, code, [leap]) == [State.DOUBTFUL]
    assert set(load(site, TABLE, command[2], accept_figures=True, **FACTS).values()) == {"unchanged"}
    assert states(site, code, [leap]) == [State.STORED]


@pytest.mark.parametrize(("currency", "warnings"), [("EUR", 0), ("KES", 1)])
def test_a_dry_run_names_a_missing_rate_and_stores_none(site, code, currency, warnings):
    flags = ("--currency", currency, "--time-zone", "UTC", "--dry-run")
    said = site.cli("import", TABLE, export(site, "a.csv", {ago(3): 5}), *flags).stderr
    assert said.count("warning") == said.count(f"No rate from {currency} to USD for {ago(3)}") == warnings
    assert not list(site.lake.glob("raw/**/*.*"))


def test_a_pause_inside_a_file_is_zero_and_a_gap_between_files_is_doubtful(site, code):
    site.change(start_date=OLD - DAY)
    pause, gap = [OLD + 10 * DAY, OLD + 11 * DAY], [OLD + 20 * DAY, OLD + 21 * DAY]
    first = {day: amount for day, amount in steady(OLD, 20).items() if day not in pause}

    assert load(site, TABLE, export(site, "a.csv", first), **FACTS)[pause[0]] == "empty"
    load(site, TABLE, export(site, "c.csv", steady(OLD + 22 * DAY, 5)), **FACTS)
    for _ in range(2):
        assert states(site, code, [OLD - DAY, *pause, *gap]) == ["expired", *["stored"] * 2, *["doubtful"] * 2]
        rebuild(site, TABLE)

    assert load(site, TABLE, export(site, "b.csv", steady(gap[0], 1)), **FACTS) == {gap[0]: "new"}
    site.fetch(TABLE, days=gap, accept_empty=True)
    assert states(site, code, gap) == [State.STORED] * 2


def test_a_month_missing_from_a_file_is_no_pause_and_days_that_the_vendor_has_are_left_to_it(site, code):
    site.change(start_date=OLD)
    load(site, TABLE, export(site, "a.csv", steady(OLD, 10) | steady(OLD + 40 * DAY, 10)), **FACTS)
    assert set(states(site, code, steady(OLD + 10 * DAY, 30))) == {State.DOUBTFUL}

    assert load(site, TABLE, export(site, "b.csv", {ago(5): 500, ago(3): 500}), **FACTS).keys() == {ago(5), ago(3)}


def test_a_day_that_has_not_ended_in_its_own_zone_is_partial(site, code, clock):
    clock.move_to(now().replace(hour=2))
    load(site, TABLE, export(site, "a.csv", {ago(2): 5, ago(1): 5}), **FACTS)
    assert [site.statuses(TABLE)[day, code].entry.partial for day in (ago(2), ago(1))] == [False, True]


def test_the_vendor_is_still_asked_for_days_that_were_imported_before_the_first_sync(site, sandbox, code):
    load(site, TABLE, export(site, "a.csv", {ago(4): 870.5, ago(3): 870.5}), **FACTS)
    assert states(site, code, [ago(4), ago(3)]) == [State.DUE] * 2
    site.fetch()

    assert states(site, code, [ago(4), ago(3)]) == [State.STORED] * 2
    site.assert_true(TABLE)


def test_our_own_output_comes_back_unchanged(site, code):
    odd = save(site, "odd.csv", f"Date,Ad unit,Ad Exchange revenue,Note\n{ago(4)},-top,1.5,a\n")
    load(site, TABLE, odd, **FACTS)
    site.fetch(TABLE, days=[ago(3)])
    for form in ("csv", "json"):
        file = save(site, f"ours.{form}", site.cli("sql", f"FROM {TABLE}", "--format", form).stdout)
        assert load(site, TABLE, file) == {ago(4): "unchanged", ago(3): "unchanged"}


def test_an_import_of_the_first_release_is_listed_and_rebuilt(site, code):
    """Its manifest is as that release wrote it, and its file is one that is refused today."""
    storage, stem = site.project.lake.storage, f"raw/adx/revenue/2026-12-01/{OLD}_{OLD}_0123456789abcdef"
    payload, options = f"{stem}.import.csv", dict.fromkeys(("day", "date_order", "decimal_mark"))
    manifest = {
        "claims": [{"account": code, "days": [str(OLD)], "version": "0/2026-12-01T10:00:00.000000Z"}],
        "fetched_at": "2026-12-01T10:00:00Z",
        **{"origin": payload, "payloads": [payload], "format": "import"},
        "facts": {"name": "march.csv", "options": options | FACTS | {"account": code}},
    }
    storage.put(payload, f"Filters,Site is a\n\nDate,Ad Exchange revenue\n{OLD},4.00\n".encode())
    storage.put(f"{stem}.manifest.json", json.dumps(manifest).encode())
    load(site, TABLE, export(site, "new.csv", {ago(3): 5}), **FACTS)

    rebuild(site, TABLE)
    assert revenue(site) == {OLD: 4, ago(3): 5}
    old, new = (line.split() for line in site.cli("import", "--list").stdout.splitlines()[2:])
    assert old == ["01234567", "2026-12-01", TABLE, "march.csv", code, str(OLD)]
    assert new[2:] == [TABLE, "new.csv", code, str(ago(3))]
