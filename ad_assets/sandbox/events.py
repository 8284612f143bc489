"""Honest changes in an account's figures, which a client must not take for faults."""

import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal, NamedTuple

import numpy as np

from ad_assets.sandbox.figures import Array, days_between, stable_hash

Kind = Literal["pause", "sale", "launch", "stop", "idle_weekends", "tiny", "late_cost", "clawback", "play"]
_DAY = timedelta(days=1)
_DAYS_BETWEEN_EVENTS = 90


@dataclass(frozen=True)
class Event:
    """Something that multiplies an account's figures by `factor`, on the days from `first` to `last`."""

    kind: Kind
    account: str
    first: date = date.min
    last: date = date.max
    factor: float = 0
    series: Mapping[date, tuple[float, int]] | None = None

    def factor_on(self, day: date, today: date) -> float:
        if not self.first <= day <= self.last:
            return 1
        match self.kind:
            case "idle_weekends" if day.weekday() < 5:
                return 1
            case "late_cost" if today - day > _DAY:
                return 1
            case "clawback" if today - self.last <= _DAY:
                return 1
            case "tiny":
                luck = stable_hash(self.account, day) / 2**64
                return self.factor * luck**2 if luck > 0.25 else 0
        return self.factor


class Played(NamedTuple):
    """The money and the clicks that a series has on each of some days."""

    amounts: Array
    clicks: Array


class Events(list[Event]):
    """The events of a world.

    An account is a network code, a profile id or "PROFILE/AD_PRODUCT"; in AppsFlyer it is an app id, a media source
    or "APP/MEDIA_SOURCE".
    """

    def pause(self, account: str, first: date, days: int) -> None:
        self.append(Event("pause", account, first, first + (days - 1) * _DAY))

    def sale(self, account: str, day: date, factor: float = 6) -> None:
        self.append(Event("sale", account, day, day, factor))

    def launch(self, account: str, first: date) -> None:
        self.append(Event("launch", account, last=first - _DAY))

    def stop(self, account: str, last: date) -> None:
        self.append(Event("stop", account, first=last + _DAY))

    def idle_weekends(self, account: str) -> None:
        self.append(Event("idle_weekends", account))

    def tiny(self, account: str) -> None:
        """Gives the account a few dollars a day or nothing, with no pattern."""
        self.append(Event("tiny", account, factor=0.03))

    def late_cost(self, account: str) -> None:
        """A day has no rows until the second day after it."""
        self.append(Event("late_cost", account))

    def clawback(self, account: str, month: date, share: float = 0.1) -> None:
        """On the 2nd of the next month, that share of the money is taken off each day of the month."""
        first = month.replace(day=1)
        self.append(Event("clawback", account, first, (first + 31 * _DAY).replace(day=1) - _DAY, 1 - share))

    def play(self, account: str, series: Mapping[date, tuple[float, int]]) -> None:
        """The account has just this money, in its own currency, and these clicks. Other days have neither."""
        self.append(Event("play", account, factor=1, series=series))

    def played(self, accounts: Collection[str], days: Sequence[date]) -> Played | None:
        for event in self:
            if event.series is not None and event.account in accounts:
                return Played(*np.array([event.series.get(day, (0, 0)) for day in days], float).reshape(-1, 2).T)
        return None

    def scatter(self, accounts: Sequence[str], first: date, last: date, chance: random.Random) -> None:
        """Give each account a few passing events in the period, and four in six a lasting one."""
        days = days_between(first, last)
        lasting = [
            self.idle_weekends,
            self.tiny,
            lambda account: self.launch(account, chance.choice(days)),
            lambda account: self.stop(account, chance.choice(days)),
        ]
        turn = chance.randrange(6)
        for index, account in enumerate(accounts, turn):
            if index % 6 < len(lasting):
                lasting[index % 6](account)
            for _ in range(max(1, len(days) // _DAYS_BETWEEN_EVENTS)):
                if chance.random() < 0.5:
                    self.pause(account, chance.choice(days), chance.choice([1, 2, 3, chance.randint(4, 30)]))
                else:
                    self.sale(account, chance.choice(days))
            for month in sorted({day.replace(day=1) for day in days}):
                if chance.random() < 0.25:
                    self.clawback(account, month, chance.uniform(0.01, 0.1))

    def factors(self, accounts: Collection[str], days: Sequence[date], today: date) -> tuple[Array, Array]:
        """Returns for each day what multiplies the traffic, and what then multiplies the money."""
        traffic, money = np.ones(len(days)), np.ones(len(days))
        for event in self:
            if event.account in accounts:
                factors = money if event.kind == "clawback" else traffic
                factors *= [event.factor_on(day, today) for day in days]
        return traffic, money
