"""A person's word on a held or doubtful day."""

import re
import shlex
import shutil

import pytest

from ad_assets.days import DAY
from ad_assets.engine.states import State
from ad_assets.sandbox import World
from ad_assets_tests.engine.publish.test_answers import ADX, money, rebuilt, scaled, unsettled, without
from ad_assets_tests.faults.rounds import soak
from ad_assets_tests.orchestration.deployment import Deployment
from ad_assets_tests.site import ago


@pytest.fixture
def world():
    return World(networks=1, profiles=0)


@pytest.fixture
def day(site):
    """A settled day of a steady week. AdX's two reports are stored."""
    site.configure("adx", days=12).fetch()
    return ago(8)


def serve(site, day, edit):
    """From now on both reports have the day so."""
    site.sandbox.faults.clear()
    site.sandbox.inject(
        "adx.*", edit=lambda rows: without(day)(rows) + edit([r for r in rows if not without(day)([r])])
    )


def command(site, flag):
    (line,) = re.findall(rf"ad-assets (sync .*{flag}.*)", site.cli("status").stdout)
    return shlex.split(line)


def standing(site, day):
    return float(money(site, ADX, day) or 0), unsettled(site, ADX) | unsettled(site, "adx.totals")


@pytest.mark.parametrize(
    ("factor", "flag"), [(0.4, "--accept-figures"), soak(100, "--accept-figures"), soak(0, "--accept-empty")]
)
def test_one_command_settles_both_reports_and_each_word_undoes_the_other(site, clock, day, factor, flag):
    good, _ = standing(site, day)
    serve(site, day, scaled(factor) if factor else lambda rows: [])
    site.fetch(days=[day])
    accept, keep = command(site, flag), command(site, "--keep-stored")

    for words, amount in ((keep, good), (accept, good * factor), (keep, good), (accept, good * factor)):
        site.cli(*words)
        assert standing(site, day) == (pytest.approx(amount), {})
        site.fetch(days=[day])
        site.cli("prune", "--yes", "--unsettled")
        assert standing(site, day) == (pytest.approx(amount), {})
        assert rebuilt(site, ADX)


def test_an_acceptance_covers_the_answer_that_was_shown_and_no_later_one(site, day):
    good, _ = standing(site, day)
    serve(site, day, scaled(0.4))
    site.fetch(days=[day])
    accept = command(site, "--accept-figures")
    serve(site, day, scaled(100))

    site.cli(*accept)
    assert standing(site, day) == (pytest.approx(0.4 * good), {day: State.HELD})
    said = site.cli(*accept, status=2).stderr
    assert "changed since they were shown" in said and f"{100 * good:,.2f}" in said
    assert standing(site, day) == (pytest.approx(0.4 * good), {day: State.HELD})
    assert rebuilt(site, ADX)
    site.fetch(days=[day], keep_stored=True)
    site.cli(*accept, status=2)


def test_kept_rows_stand_only_while_the_vendor_repeats_that_answer(site, day):
    good, _ = standing(site, day)
    serve(site, day, scaled(0.4))
    site.fetch(days=[day])
    site.fetch(days=[day], keep_stored=True)

    serve(site, day, scaled(0.1))
    site.fetch(days=[day])
    assert standing(site, day) == (good, {day: State.HELD})
    serve(site, day, scaled(1.02))
    site.fetch(days=[day])
    assert standing(site, day) == (pytest.approx(1.02 * good), {})


def test_a_kept_day_is_not_overdue_after_a_rebuild_though_its_newer_answers_were_all_held(site, clock, day):
    recent = ago(3)
    serve(site, recent, scaled(0.4))
    clock.shift(4 * DAY)
    site.fetch()
    site.fetch(days=[recent], keep_stored=True)
    shutil.rmtree(site.lake / "tables")

    site.cli("rebuild", "adx")

    assert recent in site.days_in(ADX, State.STORED)


def test_rows_that_were_kept_against_a_failed_tie_out_stay_when_there_is_nothing_to_compare(site, sandbox, clock, day):
    good, _ = standing(site, day)
    sandbox.inject(ADX, edit=scaled(0.85))
    site.fetch(ADX, days=[day])
    assert "adx.totals has" in site.statuses(ADX)[day, sandbox.world.networks[0].code].reason
    site.fetch(ADX, days=[day], keep_stored=True)
    clock.shift(DAY)
    site.fetch(ADX, days=[day])

    assert standing(site, day) == (good, {})

    sandbox.faults.clear()
    sandbox.inject("adx.*", edit=scaled(0.9))
    site.fetch(days=[day])
    assert standing(site, day) == (pytest.approx(0.9 * good), {})


def test_one_accepted_day_is_the_measure_for_those_that_follow_it_and_can_be_withdrawn(site, sandbox, clock, day):
    first = ago(-1)
    clock.shift(4 * DAY)
    sandbox.inject(
        "adx.*", edit=lambda rows: [scaled(10)([r])[0] if r["DATE"] >= int(f"{first:%Y%m%d}") else r for r in rows]
    )
    site.fetch()
    doubtful = dict.fromkeys([first, ago(2), ago(1)], State.DOUBTFUL)
    assert unsettled(site, ADX) == doubtful

    site.fetch(days=[first], accept_figures=True)
    assert unsettled(site, ADX) == {}
    site.fetch(days=[first], keep_stored=True)
    assert unsettled(site, ADX) == doubtful


def test_figures_that_nobody_has_seen_are_not_accepted(site, day):
    good, _ = standing(site, day)
    serve(site, day, scaled(100))

    assert "Nothing was settled" in site.fetch(days=[day], accept_figures=True)
    assert standing(site, day) == (good, {day: State.HELD})


def test_the_launchpad_has_the_same_words(site, day):
    good, _ = standing(site, day)
    serve(site, day, scaled(0.4))
    site.fetch(days=[day])
    dagster = Deployment(site)
    for word, amount in (("keep_stored", good), ("accept_figures", 0.4 * good)):
        config = {"ops": {"ad_assets_adx_sync": {"config": {word: True}}}}
        assert dagster.materialize([ADX, "adx.totals"], day, config=config).success
        assert standing(site, day) == (pytest.approx(amount), {})


def test_an_account_that_a_table_cannot_honour_is_refused(site, sandbox):
    app, days = sandbox.world.apps[0].id, ("--from", ago(2), "--to", ago(2))
    sandbox.deliver(ago(0))
    site.configure("adx", "appsflyer", days=3).fetch()
    sandbox.deliver(ago(0), 2, without=["Facebook Ads"])
    site.fetch()
    held = site.days_in("appsflyer.cost_channel", State.HELD)

    config = {"ops": {"ad_assets_appsflyer_sync": {"config": {"accept_figures": True, "accounts": [app]}}}}
    assert not Deployment(site).materialize(["appsflyer.cost_channel"], ago(2), config=config).success
    code = sandbox.world.networks[0].code
    assert "no accounts" in site.cli("sync", "adx", "appsflyer", *days, "--account", code, status=2).stderr
    assert site.days_in("appsflyer.cost_channel", State.HELD) == held != []


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--accept-figures"], "needs a source or table, and days"),
        (["--keep-stored"], "needs a source or table, and days"),
        (["--keep-stored", "--accept-empty", "--from", "2027-01-10"], "Choose one"),
        (["--shown", "abc"], "serves only to accept"),
    ],
)
def test_a_word_that_is_not_clear_is_refused(site, flags, cause):
    assert cause in site.configure("adx").cli("sync", "adx", *flags, status=2).stderr
