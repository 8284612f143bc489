"""When Ad Manager's days are read again."""

from dataclasses import dataclass
from datetime import date, timedelta

from ad_assets.days import DAY
from ad_assets.engine.policy import RollingPolicy

_MONTH_IS_FINAL_WITHIN = 33 * DAY


@dataclass
class AdxPolicy(RollingPolicy):
    """Ad Manager's fetch policy: daily for a week, and once more when the month is final."""

    retention_days: int = 3 * 365
    delay: timedelta = timedelta(hours=4)
    lookback_days: int = 7

    @property
    def final_after(self) -> timedelta:
        return max(self.lookback_days * DAY, _MONTH_IS_FINAL_WITHIN)

    def last_reread(self, day: date, up_to: date) -> date:
        daily = min(up_to, day + self.lookback_days * DAY)
        month_end = _third_of_next_month(day)
        return max(daily, month_end) if month_end <= up_to else daily

    def settled(self, day: date) -> bool:
        return self.reporting_day >= max(_third_of_next_month(day), day + self.lookback_days * DAY)


def _third_of_next_month(day: date) -> date:
    """Google has finalized the month by then."""
    return date(day.year + day.month // 12, day.month % 12 + 1, 3)
