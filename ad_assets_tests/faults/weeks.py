"""A company that syncs once a day, week after week, and an independent record of what was true."""

from collections import Counter, defaultdict
from datetime import UTC, date, datetime, time

from ad_assets.days import DAY, between, today
from ad_assets.sandbox.figures import Totals
from ad_assets_tests.models.books import converted, daily
from ad_assets_tests.site import ago

MONEY = {"adx.revenue": "revenue", "amazon.sp_campaigns": "cost", "appsflyer.cost_channel": "cost"}
DELIVERED = ["cost_channel", "cost_summary"]
FIRST = datetime(2027, 1, 13, 15, tzinfo=UTC)  # all of the sandbox's zones have closed the day before
SMALL, DOLLAR = 20, {"JPY": 100, "INR": 100, "BRL": 5}
_KEYS = {
    "adx.revenue": "network_code AS account, currency AS slice",
    "amazon.sp_campaigns": "profile_id AS account, currency AS slice",
    "appsflyer.cost_channel": "'' AS account, concat_ws(' / ', app_id, media_source, currency) AS slice",
}
_WATCHED = 90 * DAY  # AppsFlyer delivers a day for the last time when it is 88 days old.


class Weeks:
    """The limits and the times of re-reads are written down here as the manual gives them."""

    def __init__(self, site, clock, history=10):
        self.site, self.sandbox, self._clock = site, site.sandbox, clock
        self.sandbox.behaviour.v3_last_day = today() + 1000 * DAY
        amazon = {"reports": ["sp_campaigns", "sp_ad_groups"], "snapshots": [], "api": "v3", "poll_seconds": 0.002}
        site.configure("appsflyer", days=history, amazon=amazon, adx={"poll_seconds": 0.002})
        self.sandbox.deliver_history(ago(history), ago(1), number=3, reports=DELIVERED)
        self._truths = defaultdict(dict)
        """By table, day and account: the money of each slice on each date, from the day itself on."""

    def next_day(self):
        self._clock.move_to(datetime.combine(today() + DAY, time(FIRST.hour), UTC))

    def deliver(self, day=None):
        return self.sandbox.deliver(day or today(), 3, reports=DELIVERED)

    def sync(self):
        """Returns the statuses of the tables that hold money, by table, day and account."""
        self.site.fetch(fails=None)
        for name in MONEY:
            for day in between(max(self.site.settings["start_date"], today() - _WATCHED), today()):
                for account, slices in self._truth(name, day).items():
                    self._truths[name, day, account][today()] = slices
        return self.statuses()

    def statuses(self):
        return {(name, *key): status for name in MONEY for key, status in self.site.statuses(name).items()}

    def wrong(self, statuses):
        """The complete days whose rows have other money than the vendor has stated since they were last due."""
        stored = self._stored()
        return [
            (key, stored[key], truths[-1:])
            for key, status in statuses.items()
            if status.state.complete and key[1] >= today() - _WATCHED
            for truths in [[each for on, each in self._truths[key].items() if on >= _last_due(*key[:2])]]
            if not any(_agrees(stored[key], each, 0.05 if key[2] else 0.01) for each in truths)
        ]

    def wrong_totals(self):
        """The complete days of `ads.daily` whose money is not the sum of the vendors' rows."""
        self.site.fetch("ads")
        sums = defaultdict(Counter)
        for (name, day, _), slices in self._stored().items():
            for part, amount in slices.items():
                totals = Totals(1, {"": amount}, part[-3:])
                sums[day]["ad_revenue" if name == "adx.revenue" else "spend"] += converted(self.site, totals, "", day)
        complete = {day: row for day, row in daily(self.site).items() if row["complete"]}
        assert complete or self.sandbox.faults  # One faulty account can hold every day that is still read again.
        return [
            (day, column, row[column], float(sums[day][column]))
            for day, row in complete.items()
            for column in ("spend", "ad_revenue")
            if abs(float(row[column]) - sums[day][column]) > 0.005
        ]

    def has_really_fallen(self, key):
        """The vendor's true figure has lost a fifth of the day, or half of an app's cost at a network."""
        history = [slices | _by_currency(slices) for slices in self._truths[key].values()]
        return any(
            most >= _small(name) and history[-1].get(name, 0) < float(most) * (0.5 if "/" in name else 0.8)
            for earlier in history
            for name, most in earlier.items()
        )

    def _stored(self):
        found = defaultdict(dict)
        for name, column in MONEY.items():
            for row in self.site.sql(f"SELECT date, {_KEYS[name]}, sum({column}) AS money FROM {name} GROUP BY ALL"):
                found[name, date.fromisoformat(row["date"]), row["account"]][row["slice"]] = row["money"]
        return found

    def _truth(self, name, day):
        if name != "appsflyer.cost_channel":
            accounts = self.sandbox.truth(name, day).items()
            return {account: {own.currency: own.sums[MONEY[name]]} for account, own in accounts}
        slices = self.sandbox.breakdown(name, day, ["app_id", "media_source"]).items()
        return {"": {f"{app} / {network} / {code}": each.sums["cost"] for (code, app, network), each in slices}}


def _last_due(name, day):
    """AppsFlyer's truth is that of its newest delivery."""
    if name == "adx.revenue":
        month_end = (day.replace(day=1) + 32 * DAY).replace(day=3)
        return max(min(today(), day + 7 * DAY), month_end if month_end <= today() else day)
    return min(today(), day + 30 * DAY) if name == "amazon.sp_campaigns" else today()


def _small(name):
    return SMALL * DOLLAR.get(name[-3:], 1)


def _by_currency(slices):
    totals = Counter()
    for name, amount in slices.items():
        totals[name[-3:]] += amount
    return dict(totals)


def _agrees(stored, truth, gap):
    return all(
        abs(ours - true) <= max(gap * true, _small(name) / 20) or max(ours, true) < _small(name)
        for name in stored | truth
        for ours, true in [(float(stored.get(name, 0)), float(truth.get(name, 0)))]
    )
