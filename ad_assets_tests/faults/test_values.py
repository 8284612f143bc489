"""An odd value is stored exactly or refused by name. None is silently changed."""

from decimal import Decimal

import msgspec
import pytest

from ad_assets.days import today

FIELDS = {  # by kind: the vendor's name for a field, and ours
    "adx.revenue": {
        "id": ("AD_UNIT_ID", "ad_unit_id"),
        "name": ("AD_UNIT_NAME", "ad_unit_name"),
        "count": ("AD_EXCHANGE_CLICKS", "clicks"),
        "money": ("AD_EXCHANGE_REVENUE", "revenue"),
    },
    "amazon.sp_campaigns": {
        "id": ("campaignId", "campaign_id"),
        "name": ("campaignName", "campaign_name"),
        "count": ("clicks", "clicks"),
        "money": ("cost", "cost"),
    },
    "appsflyer.cost_channel": {
        "id": ("campaign_id", "campaign_id"),
        "name": ("campaign", "campaign"),
        "count": ("clicks", "clicks"),
        "money": ("cost", "cost"),
    },
}
NAMES = [
    "nul\0byte",
    "'a', \"b\"",
    "../../x\\y",
    "🎮 \u202eé",
    "two\r\nlines",
    "\\.",
    "\\N",
    "NULL",
    " NA ",
    "=1+1",
]
IDS = [2**64 - 1, 2**63, 2**53 + 1, 0]
COUNTS = [2**53 + 1, 0, -1]
MONEY = ["-12.345678", "0.000001", "123456789.123456", "99999999999.99"]


def plant(scene, name, /, **values):
    """Every row takes one of each kind's values, in turn."""

    def edit(rows):
        for index, row in enumerate(rows):
            row |= {FIELDS[name][kind][0]: some[index % len(some)] for kind, some in values.items()}

    scene.begin(name.partition(".")[0], checks={"small_amount": 1e15})  # or such money would be held
    scene.sandbox.inject(name, edit=edit)
    scene.sandbox.deliver(today())


@pytest.mark.parametrize("name", FIELDS)
def test_odd_values_that_fit_reach_the_lake_and_postgres_exactly(scene, name):
    in_parquet = name.startswith("appsflyer")
    ids, money = (
        list(map(str, IDS)) if in_parquet else IDS,
        list(map(float if in_parquet else Decimal, MONEY)),
    )
    plant(scene, name, id=ids, name=NAMES, count=COUNTS, money=money)
    assert "NUL" in scene.site.fetch()
    expected = {"id": set(map(str, IDS)), "count": set(COUNTS), "money": set(map(Decimal, MONEY))}
    for rows, nul in ((scene.rows(name), "\0"), (scene.postgres_rows(name), "␀")):
        expected["name"] = {text.replace("\0", nul) for text in NAMES[: len(rows) // 2]}
        assert {kind: {row[column] for row in rows} for kind, (_, column) in FIELDS[name].items()} == expected


@pytest.mark.parametrize("name", FIELDS)
@pytest.mark.parametrize(
    ("kind", "value"),
    [("money", "NaN"), ("money", "-Infinity"), ("money", "1e12"), ("count", "3.5"), ("count", "9.3e18")],
)
def test_a_value_that_does_not_fit_is_refused_and_the_old_days_stay(scene, name, kind, value):
    is_literal = name.startswith("amazon")
    plant(scene, name, **{kind: [msgspec.Raw(value.encode()) if is_literal else float(value)]})
    before = scene.rows(name)
    said = scene.site.fetch(name, fails=True)
    breaks_the_json = is_literal and not Decimal(value).is_finite()
    assert ("JSON" if breaks_the_json else f"{FIELDS[name][kind][1]} holds") in said
    assert scene.rows(name) == before


def test_money_whose_sum_is_too_large_for_the_models_is_named(scene):
    plant(scene, "adx.revenue", money=[Decimal("900000000000")])
    said = scene.sync(status=1)
    assert "ads.revenue" in said and "900000000000" not in str(scene.rows("ads.revenue"))
    assert {row["revenue"] for row in scene.rows("adx.revenue")} >= {900_000_000_000}
