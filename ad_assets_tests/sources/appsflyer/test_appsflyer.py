import json
import os
import re
import shutil
from datetime import timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ad_assets.days import DAY
from ad_assets.engine.publish import gather as gathering
from ad_assets.engine.states import State
from ad_assets_tests.site import NOON, ago
from ad_assets_tests.sources.appsflyer import deliveries
from ad_assets_tests.sources.appsflyer.deliveries import row

REPORTS = ("cost_channel", "cost_geo", "cost_summary", "all_cost_geo")
GEO = "appsflyer.cost_geo"


@pytest.fixture
def deliver(site):
    (site.folder / "bucket").mkdir()
    site.configure(appsflyer={"source": "bucket"}, days=100)
    return partial(deliveries.deliver, site.folder / "bucket")


def costs(site):
    return {row["date"]: row["cost"] for row in site.sql(f"SELECT date, sum(cost) AS cost FROM {GEO} GROUP BY 1")}


def test_all_reports_of_both_layouts_equal_the_newest_complete_delivery(site, sandbox):
    sandbox.deliver(ago(9), 1, "legacy")
    sandbox.deliver(ago(3), 2, "legacy")
    sandbox.deliver(ago(3), 10, "data_locker", parts=3)
    sandbox.deliver(ago(2), 1, "data_locker", complete=False)
    messages = site.configure("appsflyer", days=20).fetch()

    assert messages == ""
    for report in REPORTS:
        site.assert_true(f"appsflyer.{report}")
    assert (
        site.value(f"SELECT DISTINCT delivery FROM {GEO} WHERE date = '{ago(4)}'") == f"t=cost_etl_geo/dt={ago(3)}/v=10"
    )


def test_a_delivery_larger_than_the_memory_budget_gives_the_same_rows(site, sandbox, monkeypatch):
    monkeypatch.setattr(gathering, "MEMORY_BUDGET", 1)
    monkeypatch.setattr(gathering, "_SMALL_ROWS", 1)
    sandbox.deliver(ago(1), parts=4)
    site.configure("appsflyer").fetch(GEO)

    site.assert_true(GEO)
    assert pq.read_metadata(site.lake / f"tables/appsflyer/cost_geo/date={ago(2)}/data.parquet").num_row_groups > 1


def test_dates_between_those_of_a_delivery_are_untouched(site, deliver):
    deliver(ago(20), 1, [row(ago(20), 1.0), row(ago(21), 2.0)])
    site.fetch()
    deliver(ago(0), 1, [row(ago(0), 3.0), row(ago(88), 4.0), row(ago(21), 5.0)])  # 21 is no documented offset
    site.fetch()

    assert costs(site) == {str(ago(0)): 3, str(ago(20)): 1, str(ago(21)): 5, str(ago(88)): 4}
    assert site.days_in(GEO, State.HELD) == []


def test_a_late_older_delivery_fills_gaps_and_displaces_nothing(site, deliver):
    deliver(ago(1), 2, [row(ago(1), 20.0)])
    site.fetch()
    deliver(ago(1), 1, [row(ago(1), 10.0), row(ago(40), 7.0)])
    site.fetch()

    assert costs(site) == {str(ago(1)): 20, str(ago(40)): 7}


def test_a_rewritten_folder_is_read_again(site, deliver):
    deliver(ago(1), 1, [row(ago(1), 10.0)])
    site.fetch()
    deliver(ago(1), 1, [row(ago(1), 11.0)])
    site.fetch()

    assert costs(site) == {str(ago(1)): 11}


def test_parts_may_differ_in_columns_and_types(site, deliver):
    day = ago(1)
    folder = deliver(
        day,
        1,
        [row(day, 0.1 + 0.2, campaign_id=2**63 - 1, clicks=3.0, keywords="puzzle", geo="NA", channel="")],
        [
            {
                "Date": day,
                "App_ID": "id1",
                "media_source": "net",
                "currency": "USD",
                "COST": "1.25",
                "clicks": "4",
                "new": [1],
            }
        ],
        [row(day, Decimal("123456789012.345678"), campaign_id="007", clicks=None, fees="")],
        pa.table({}),
    )
    (folder / "_temporary").mkdir()
    (folder / "_temporary/part-9").write_text("scratch")
    (folder / ".part-00000.crc").write_text("checksum")

    assert "`extra`: new" in site.fetch()
    rows = site.sql(
        f"SELECT cost, campaign_id, clicks, keyword_term, geo, channel, fees, extra FROM {GEO} ORDER BY cost"
    )
    assert [tuple(row.values()) for row in rows] == [
        (Decimal("0.3"), str(2**63 - 1), 3, "puzzle", "NA", None, None, None),
        (Decimal("1.25"), None, 4, None, None, None, None, json.dumps({"new": [1]}, separators=(",", ":"))),
        (Decimal("123456789012.345678"), "007", None, None, None, None, None, None),
    ]


def test_the_app_may_come_from_the_path(site, deliver):
    folder = deliver(ago(1), 1, pa.Table.from_pylist([row(ago(1), 1.0)]).drop_columns("app_id"))
    (folder / "app_id=com.example").mkdir()
    shutil.move(folder / "part-00000", folder / "app_id=com.example")
    site.fetch()

    assert site.value(f"SELECT app_id FROM {GEO}") == "com.example"


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (b"PAR1 cut short", "part-00001 is cut short"),
        (
            [{"date": "2027-01-12", "app_id": "id1", "media_source": "net", "currency": "USD"}],
            "column cost is missing",
        ),
        ([row("2027-01-12", float("nan"))], "cost holds 'nan'"),
        ([row("01/02/2027", 1.0)], "date holds '01/02/2027'"),
    ],
)
def test_a_broken_delivery_never_replaces_a_good_day(site, deliver, part, cause):
    deliver(ago(1), 1, [row(ago(1), 10.0)])
    deliver(ago(1), 2, [row(ago(1), 5.0)], part)

    assert cause in site.fetch(fails=True)
    assert costs(site) == {str(ago(1)): 10}
    assert ago(1) in site.days_in(GEO, State.FAILED)

    deliver(ago(1), 3, [row(ago(1), 12.0)])
    site.fetch()
    assert costs(site) == {str(ago(1)): 12}
    assert site.days_in(GEO, State.FAILED) == []


def test_a_day_missing_from_its_window_is_held_until_accepted(site, deliver):
    deliver(ago(1), 1, [row(ago(1), 1.0), row(ago(2), 2.0)])
    site.fetch()
    deliver(ago(1), 2, [row(ago(1), 1.5)])
    site.fetch()
    assert costs(site) == {str(ago(1)): Decimal("1.5"), str(ago(2)): 2}
    assert site.days_in(GEO, State.HELD) == [ago(2)]

    site.fetch(accept_empty=True)
    site.fetch(days=[ago(2)])
    assert costs(site) == {str(ago(1)): Decimal("1.5")}


def test_a_delivery_without_rows_does_not_make_its_days_cheap(site, deliver):
    deliver(ago(1), 1)

    assert "has no rows" in site.fetch()
    assert site.days_in(GEO, State.STORED) == []


def week(dt, networks=("Facebook Ads", "net"), **more):
    """A delivery's rows: 100 and 50 on each of its seven days."""
    costs = dict(zip(("Facebook Ads", "net"), (100.0, 50.0), strict=True))
    return [row(dt - back * DAY, costs[n], media_source=n, **more) for back in range(7) for n in networks]


def troubled(site):
    return {day: state for (day, _), state in site.states(GEO).items() if state in (State.HELD, State.DOUBTFUL)}


@pytest.mark.soak
def test_a_network_that_drops_out_is_held_and_the_fix_heals_it(site, deliver):
    deliver(ago(3), 1, week(ago(3)))
    site.fetch()
    deliver(ago(0), 1, week(ago(0), ["net"]))

    assert (
        "id1 / Facebook Ads is 0.00 USD in a newer answer, where the stored one has 100.00"
        in site.cli("sync", GEO).stderr
    )
    assert [costs(site)[str(ago(back))] for back in (5, 4)] == [150, 150]
    held, doubtful = (map(ago, ages) for ages in ((6, 5, 4), (3, 2, 1)))
    assert troubled(site) == dict.fromkeys(held, State.HELD) | dict.fromkeys(doubtful, State.DOUBTFUL)
    before = costs(site), troubled(site)
    shutil.rmtree(site.lake / "tables")
    site.cli("rebuild", GEO)
    assert (costs(site), troubled(site)) == before

    deliver(ago(0), 2, week(ago(0)))
    site.fetch()
    assert (troubled(site), set(costs(site).values())) == ({}, {150})


@pytest.mark.soak
def test_a_held_delivery_is_kept_out_or_accepted_and_each_word_undoes_the_other(site, deliver, clock):
    def after(**word):
        clock.shift(1)
        site.fetch(GEO, days=[day], **word)
        stands = costs(site)[str(day)], site.states(GEO)[day, ""]
        shutil.rmtree(site.lake / "tables")
        site.cli("rebuild", GEO)
        assert (costs(site)[str(day)], site.states(GEO)[day, ""]) == stands
        return stands

    day = ago(3)
    deliver(ago(1), 1, week(ago(1)))
    site.fetch()
    deliver(ago(1), 2, week(ago(1), ["net"]))
    assert after() == (150, State.HELD)
    assert after(keep_stored=True) == (150, State.STORED)
    deliver(ago(1), 3, week(ago(1), ["net"]))
    assert after() == (150, State.STORED)
    assert after(accept_figures=True) == (50, State.STORED)
    assert after(keep_stored=True) == (150, State.STORED)


def test_a_word_covers_each_network_and_not_just_their_sum(site, deliver):
    def send(number, **costs):
        usual = {"large": 10000.0, "small": 400.0}
        of_day = {ago(back): costs if back == 2 else usual for back in range(1, 8)}
        deliver(ago(1), number, [row(d, n, media_source=name) for d, of in of_day.items() for name, n in of.items()])
        site.fetch()
        return float(site.value(f"SELECT sum(cost) FROM {GEO} WHERE date = '{ago(2)}'")), troubled(site)

    send(1, large=10000.0, small=400.0)
    send(2, large=10000.0)
    site.fetch(GEO, days=[ago(2)], keep_stored=True)
    assert send(3, large=10010.0) == (10400, {})
    assert send(4, large=9000.0, small=400.0) == (9400, {})

    send(5, large=1000.0, small=8400.0)
    (mark,) = re.findall(r"--shown (\w+)", site.cli("status", GEO).stdout)
    send(6, large=400.0, small=9000.0)
    site.cli("sync", GEO, "--from", ago(2), "--to", ago(2), "--accept-figures", "--shown", mark, status=2)


def test_a_network_that_starts_beside_a_held_day_casts_no_doubt_on_the_days_before(site, deliver):
    deliver(ago(3), 1, week(ago(3)) + week(ago(10)))
    deliver(ago(2), 1, week(ago(2)))
    site.fetch()
    rows = [each for each in week(ago(0)) if (each["date"], each["cost"]) != (str(ago(3)), 100)]
    deliver(ago(0), 1, rows + [row(ago(back), 30.0, media_source="new") for back in (2, 1)])
    site.fetch()

    assert set(site.days_in(GEO, State.STORED)) >= {ago(back) for back in range(4, 14)}


def test_an_acceptance_that_cannot_be_taken_back_stays_and_says_so(site, deliver, clock):
    older = deliver(ago(1), 1, week(ago(1)))
    site.fetch()
    deliver(ago(1), 2, week(ago(1), ["net"]))
    site.fetch()
    site.fetch(GEO, days=[ago(3)], accept_figures=True)
    shutil.rmtree(older)

    assert "Nothing was changed" in site.fetch(GEO, days=[ago(3)], keep_stored=True, fails=True)
    site.cli("rebuild", GEO)
    assert (costs(site)[str(ago(3))], site.states(GEO)[ago(3), ""]) == (50, State.STORED)


@pytest.mark.parametrize("is_first_read", [True, False])
def test_rows_that_come_again_under_other_networks_names_are_not_believed(site, deliver, is_first_read):
    def send(number, channel):
        deliver(ago(0), number, week(ago(0)), report="summary")
        deliver(ago(0), number, channel, report="channel")
        site.fetch()
        return site.states("appsflyer.cost_channel")[ago(1), ""]

    assert is_first_read or send(1, week(ago(0))) is State.STORED
    twins = [each | {"media_source": each["media_source"] + "_int"} for each in week(ago(0))]
    assert send(2, week(ago(0)) + twins) is (State.DOUBTFUL if is_first_read else State.HELD)
    assert send(3, week(ago(0))) is State.STORED
    assert site.value(f"SELECT sum(cost) FROM appsflyer.cost_channel WHERE date = '{ago(1)}'") == 150


@pytest.mark.parametrize(("counted", "doubted"), [("cost_channel", 0), ("cost_geo", 6)])
def test_only_a_report_that_is_not_counted_may_lack_a_network(site, deliver, counted, doubted):
    for report in ("summary", "channel"):
        deliver(ago(0), 1, week(ago(0)), report=report)
    deliver(ago(0), 1, week(ago(0), ["net"]))
    site.change(appsflyer={"spend_report": counted}).fetch()

    assert len(troubled(site)) == doubted
    assert not site.days_in("appsflyer.cost_channel", State.DOUBTFUL)


def test_a_network_that_stops_waits_for_two_days_and_is_a_notice(site, deliver, clock):
    last, seen = ago(1), []
    for _ in range(3):
        deliver(ago(0), 1, [each for each in week(ago(0)) if each["cost"] == 50 or each["date"] <= str(last)])
        site.fetch()
        seen.append(site.states(GEO)[last + DAY, ""])
        clock.shift(DAY)

    assert (seen, troubled(site)) == ([State.PARTIAL, State.PARTIAL, State.STORED], {})
    (notice,) = site.change(appsflyer={"spend_report": "cost_geo"}).project.notices()
    assert "id1 / Facebook Ads is 0.00 USD" in notice.text and "stopped" in notice.text


def test_a_network_that_ended_long_ago_casts_no_doubt_on_a_first_load(site, deliver):
    for back in range(60, 0, -1):
        rows = week(ago(back)) + [each for offset in (14, 29, 88) for each in week(ago(back + offset))[:2]]
        deliver(ago(back), 1, [each for each in rows if each["media_source"] == "net" or each["date"] < str(ago(50))])
    site.fetch()

    assert (troubled(site), costs(site)[str(ago(51))], costs(site)[str(ago(50))]) == ({}, 150, 50)


def test_a_part_under_two_names_counts_once(site, deliver):
    folder = deliver(ago(1), 1, [row(ago(2), 60.0)], [row(ago(2), 40.0)])
    shutil.copy2(folder / "part-00000", folder / "part-00000 (copy)")

    assert "is a copy of another part" in site.fetch()
    assert (costs(site), troubled(site)) == ({str(ago(2)): 100}, {})


def test_a_repaired_folder_is_read_again(site, deliver):
    rows = [row(ago(2), 60.0), row(ago(2), 40.0)]
    folder = deliver(ago(1), 1, rows, rows[::-1])
    site.fetch()
    assert troubled(site) == {ago(2): State.DOUBTFUL}

    (folder / "part-00001").unlink()
    site.fetch()
    assert (costs(site), troubled(site)) == ({str(ago(2)): 100}, {})


def test_a_lost_part_is_noticed_without_the_state_and_without_the_table(site, deliver):
    folder = deliver(ago(1), 1, [row(ago(2), 60.0)], [row(ago(2), 40.0)])
    site.fetch()
    (folder / "part-00001").unlink()
    shutil.rmtree(site.lake / "state")
    site.fetch()
    assert (costs(site), troubled(site)) == ({str(ago(2)): 100}, {ago(2): State.HELD})

    shutil.rmtree(site.lake / "tables")
    site.cli("rebuild", GEO)
    assert troubled(site) == {ago(2): State.DOUBTFUL}


@pytest.mark.parametrize("campaigns", [1, 10])
def test_a_stray_row_leaves_an_old_day_as_it_is(site, deliver, campaigns):
    deliver(ago(99), 1, week(ago(99)))
    site.fetch()
    rows = [each for number in range(campaigns) for each in week(ago(0), campaign_id=number)]
    deliver(ago(0), 1, [*rows, row(ago(100), 14.0)])
    site.fetch()

    assert costs(site)[str(ago(100))] == 150
    assert troubled(site) == ({ago(100): State.HELD} if campaigns == 1 else {})  # one row in two may be a whole day


@pytest.mark.parametrize(
    ("zone", "state"),
    [
        *((zone, State.PARTIAL) for zone in ("America/Los_Angeles", "UTC-08:00", "GMT-3", "Pacific Time", None)),
        *((zone, State.STORED) for zone in ("UTC", "Europe/Berlin", "+0530")),
    ],
)
def test_a_day_is_partial_until_its_own_midnight(site, deliver, zone, state):
    folder = deliver(ago(0), 1, [row(ago(1), 10.0, timezone="UTC"), row(ago(1), 20.0, timezone=zone)])
    for path in folder.iterdir():
        os.utime(path, (NOON.replace(hour=2).timestamp(),) * 2)
    site.fetch()

    assert site.states(GEO)[ago(1), ""] is state


def test_both_layouts_are_found_at_their_depths_and_in_several_places(site, sandbox):
    site.configure("appsflyer", days=30)
    bucket, other = Path(site.settings["appsflyer"]["source"]), site.folder / "other"
    for back, layout, place in (
        (20, "legacy", None),
        (10, "data_locker", "A1-acc-b2/costs"),
        (0, "data_locker", other),
    ):
        folder = sandbox.deliver(ago(back), 1, layout, reports=["cost_geo"])["cost_geo"]
        if place:
            shutil.move(folder, bucket / place / folder.relative_to(bucket))
    shutil.rmtree(bucket / "t=cost_etl_geo")
    site.change(appsflyer={"source": [str(bucket), "other"]}).fetch()

    site.assert_true(GEO, [ago(21), ago(11), ago(1)])


def test_conversions_may_be_fractions(site, deliver):
    deliver(ago(1), 1, [row(ago(1), 10.0, reported_conversions=1.5)])
    site.fetch()

    assert site.value(f"SELECT reported_conversions FROM {GEO}") == Decimal("1.5")


def test_a_summary_that_disagrees_casts_doubt_even_if_it_comes_later(site, deliver):
    day = ago(2)
    deliver(ago(1), 1, [row(day, 60.0), row(day, 30.0), row(ago(3), 500.0)])
    site.fetch()
    assert troubled(site) == {}
    deliver(
        ago(1), 1, [row(day, 100.0), row(ago(3), 500.1), row(ago(3), 70.0, media_source="Twitter")], report="summary"
    )
    site.fetch()

    assert troubled(site) == {day: State.DOUBTFUL}
    assert site.statuses(GEO)[day, ""].reason == (
        "The cost of id1 / net is 90.00 USD, where appsflyer.cost_summary has 100.00."
    )


@pytest.mark.parametrize("summary_comes", [True, False])
def test_the_counted_report_waits_an_hour_for_its_summary(site, deliver, clock, summary_comes):
    day, sound = ago(2), [row(ago(2), 100.0)]
    for report in ("geo", "summary"):
        deliver(ago(1), 1, sound, report=report)
    site.change(appsflyer={"spend_report": "cost_geo"}).fetch()
    deliver(ago(0), 1, [row(day, 85.0)])
    site.fetch()
    assert (costs(site), troubled(site)) == ({str(day): 100}, {})

    if summary_comes:
        deliver(ago(0), 1, sound, report="summary")
    else:
        clock.shift(timedelta(hours=1))
    site.fetch()
    assert (costs(site)[str(day)], troubled(site)) == ((100, {day: State.HELD}) if summary_comes else (85, {}))


@pytest.mark.parametrize(("source", "cause"), [("nowhere", "does not exist"), (".", "wrong prefix")])
def test_a_wrong_source_says_what_belongs_there(site, source, cause):
    messages = site.configure(appsflyer={"source": source}).fetch(fails=True)

    assert cause in messages
    assert "cost_etl/v1/" in messages


def test_one_rebuild_brings_back_an_app_that_is_let_in_again(site, deliver):
    rows = [row(ago(5), 100.0), row(ago(5), 200.0, app_id="id2")]
    for report in ("geo", "summary"):
        deliver(ago(1), 1, rows, report=report)
    site.change(start_date=ago(5)).fetch()
    site.cli("forget", "--account", "id2", "--yes")
    site.cli("forget", "--account", "id2", "--allow-again")
    site.cli("rebuild", "appsflyer")

    assert (costs(site), troubled(site)) == ({str(ago(5)): 300}, {})
