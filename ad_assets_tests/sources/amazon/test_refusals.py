"""What becomes of a profile that Amazon refuses, lists oddly or no longer lists."""

import pytest

from ad_assets.engine.states import State
from ad_assets.sandbox import World
from ad_assets_tests.site import ONE_REPORT, RESTATED_AT_WILL, ago

SP, SB, BRANDS = "amazon.sp_campaigns", "amazon.sb_campaigns", "SPONSORED_BRANDS"
TWO_REPORTS = {"reports": ["sp_campaigns", "sb_campaigns"], "snapshots": []}


@pytest.fixture
def world():
    return World(networks=0, profiles=2, logins=1, campaigns=1, ad_groups=1)


@pytest.fixture
def first(world):
    return world.profiles[0]


def state(site, table, profile, age=2):
    return site.states(table)[ago(age), profile.id]


@pytest.mark.parametrize("status", [400, 401, 403])
def test_a_product_that_a_profile_never_had_is_unavailable_in_any_wording(site, sandbox, world, status):
    sandbox.behaviour.product_refusal = status, "No."
    bare = world.add_profile(products=("SPONSORED_PRODUCTS",))
    site.configure(amazon=TWO_REPORTS | {"snapshots": ["campaigns"]}, days=2).fetch()

    assert state(site, SB, bare) is State.UNAVAILABLE


@pytest.mark.parametrize("together", [True, False])
def test_a_campaign_report_is_not_unavailable_while_the_snapshot_has_its_campaigns(site, world, first, together):
    world.revoke(first, BRANDS)
    site.configure(amazon=TWO_REPORTS | {"snapshots": ["campaigns"]}, days=2)
    if not together:
        site.fetch(SP, SB)
        site.fetch("amazon.campaigns_snapshot")
        assert not state(site, SB, first).complete

    assert "has campaigns of this ad product" in site.fetch(fails=True)
    assert state(site, SB, first) is State.FAILED


@pytest.mark.parametrize(("status", "expected"), [(403, State.LOST), (400, State.FAILED), (401, State.FAILED)])
def test_a_product_that_a_profile_has_had_is_lost_or_failed(site, sandbox, world, first, clock, status, expected):
    site.configure(amazon=TWO_REPORTS, days=2).fetch()
    sandbox.behaviour.product_refusal = status, "No."
    world.revoke(first, BRANDS)
    clock.shift(86400)
    site.fetch(fails=expected is State.FAILED)

    assert state(site, SB, first, 1) is expected


def test_a_profile_without_rights_fails_with_no_new_token_and_no_advice_to_consent(site, sandbox, world, first):
    sandbox.inject("amazon.*", account=first.id, status=401, body={"details": "Not authorized to access scope"})
    messages = site.configure(amazon=TWO_REPORTS, days=2).fetch(fails=True)

    assert len(sandbox.calls("amazon.token")) == 1
    assert "consent" not in messages
    assert [state(site, table, first) for table in (SP, SB)] == [State.FAILED] * 2
    site.assert_true(SB, accounts=[world.profiles[1].id])


def test_nothing_is_asked_for_an_attribution_profile_or_an_ignored_one(site, sandbox, world, first):
    attribution = world.add_profile(products=())
    attribution.sub_type = "AMAZON_ATTRIBUTION"
    named = {"new_profiles": "ignore", "profiles": {first.id: {}, attribution.id: {}}}
    site.configure(amazon=ONE_REPORT | named, days=2).fetch()

    assert {call.account for call in sandbox.requests if str(call.account).isdecimal()} == {first.id}
    assert {account for _, account in site.states(SP)} == {first.id}
    assert site.value("SELECT count(*) FROM amazon.profiles") == 3


@pytest.mark.parametrize(
    ("odd", "cure"),
    [({"timezone": "Mars/Olympus"}, {"time_zone": "Europe/Paris"}), ({"currencyCode": None}, {"currency": "EUR"})],
)
def test_a_profile_without_a_time_zone_or_currency_fails_alone_until_it_is_set(site, sandbox, world, odd, cure):
    german, british = world.profiles[1], world.add_profile("UK")
    sandbox.inject("amazon.profiles", edit=lambda rows: [r | odd if r["countryCode"] == "DE" else r for r in rows])

    assert f"Set `{min(cure)}` under [amazon.profiles.{german.id}]" in site.configure(amazon=ONE_REPORT).fetch(
        fails=True
    )
    assert [state(site, SP, profile) for profile in (german, british)] == [State.FAILED, State.STORED]
    site.change(amazon={"profiles": {german.id: cure}}).fetch()
    site.assert_true(SP)


@pytest.mark.parametrize("world", [World(networks=0, profiles=4, campaigns=1, ad_groups=1)])
def test_an_unlisted_profile_is_lost_and_one_whose_login_was_removed_has_ended(site, world, first, clock):
    site.configure(amazon=ONE_REPORT, days=2, checks=RESTATED_AT_WILL).fetch()
    world.remove_profile(first.id)
    clock.shift(2 * 86400)
    site.change(amazon={"logins": site.settings["amazon"]["logins"][:1]}).fetch()

    after, before = ([state(site, SP, profile, age) for profile in (first, *world.profiles[1:])] for age in (1, 3))
    assert after == [State.LOST, State.STORED, State.ENDED]
    assert before == [State.STORED] * 3


def test_an_export_that_times_out_is_split_until_its_parts_fit(site, sandbox):
    sandbox.behaviour.largest_export = 2
    site.configure(amazon={"reports": [], "snapshots": ["targets"]}).fetch()

    site.assert_true("amazon.targets_snapshot", [ago(0)])
    assert any("negativeFilter" in call.body for call in sandbox.calls("amazon.exports.create"))
