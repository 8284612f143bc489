"""A company that syncs once a day, week after week, and an independent record of what was true."""

from collections import defaultdict
from datetime import UTC, datetime, time

from ad_assets.days import DAY, between, today
from ad_assets_tests.site import ago

MONEY = {"adx.revenue": "revenue", "amazon.sp_campaigns": "cost", "appsflyer.cost_channel": "cost"}
DELIVERED = ["cost_channel", "cost_summary"]
FIRST = datetime(2027, 1, 13, 15, tzinfo=UTC)  # all of the sandbox's zones have closed the day before
GAP, SMALL = 0.05, 20  # the default thresholds
DOLLAR = {"JPY": 100, "INR": 100, "BRL": 5}


class Weeks:
    def __init__(self, site, clock, history=10):
        self.site, self.sandbox, self._clock = site, site.sandbox, clock
        self.sandbox.behaviour.v3_last_day = today() + 1000 * DAY
        amazon = {"reports": ["sp_campaigns", "sp_ad_groups"], "snapshots": [], "api": "v3", "poll_seconds": 0.002}
        site.configure("appsflyer", days=history, amazon=amazon, adx={"poll_seconds": 0.002})
        self.sandbox.deliver_history(ago(history), ago(1), number=3, reports=DELIVERED)
        self._truths = defaultdict(list)

    def next_day(self):
        self._clock.move_to(datetime.combine(today() + DAY, time(FIRST.hour), UTC))

    def deliver(self, **options):
        return self.sandbox.deliver(today(), 3, reports=DELIVERED, **options)

    def sync(self):
        """Returns the statuses of the tables that hold money, by table, day and account."""
        self.site.fetch(fails=None)
        return {(name, *key): status for name in MONEY for key, status in self.site.statuses(name).items()}

    def wrong(self, statuses):
        """The complete days whose money the vendor has never stated since they ended."""
        for name in MONEY:
            for day in between(max(self.site.settings["start_date"], ago(35)), ago(1)):
                for account in {account for table, of_day, account in statuses if (table, of_day) == (name, day)}:
                    self._truths[name, day, account].append(self._truth(name, day, account))
        return [
            (key, status.entry.totals, self._truths[key][-1])
            for key, status in statuses.items()
            if status.state.complete
            and not any(_agrees(status.entry, MONEY[key[0]], each) for each in self._truths[key])
        ]

    def holds_the_truth(self, key, status):
        """Money that had been right has really fallen by half, which takes a person."""
        hold = status.entry and status.entry.hold
        was_right = hold and any(_agrees(status.entry, MONEY[key[0]], each) for each in self._truths[key])
        return was_right and hold.amount == sum(self._truth(*key).values())

    def _truth(self, name, day, account):
        """By slice, as the thresholds apply: a currency, or AppsFlyer's app, network and currency."""
        if account:
            own = self.sandbox.truth(name, day).get(account)
            return {own.currency: own.sums[MONEY[name]]} if own else {}
        slices = self.sandbox.breakdown(name, day, ["app_id", "media_source"]).items()
        return {f"{app} / {network} / {currency}": each.sums["cost"] for (currency, app, network), each in slices}


def _agrees(entry, column, truth):
    stored = entry.amounts(column)
    return all(
        abs(ours - true) <= GAP * true or max(ours, true) < 2 * SMALL * DOLLAR.get(name[-3:], 1)
        for name in stored | truth
        for ours, true in [(float(stored.get(name, 0)), float(truth.get(name, 0)))]
    )
