"""What the money must be after some commands, by the manual's rules. It shares no code with the product."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from fractions import Fraction

PER_DOLLAR = {"USD": 1, "EUR": Fraction(1, 2)}


@dataclass
class Day:
    """One day of the accounts that are replaced together: what their vendor says, and all that has happened to it."""

    sound: dict
    served: dict = None
    read_on: object = None
    events: list = field(default_factory=list)
    """Each is a kind, the amounts by account, and the name of the import if it is one."""

    def __post_init__(self):
        self.served = self.sound

    @property
    def standing(self):
        """Returns the stored amounts, the held ones, whether a person has kept the stored, and what was displaced."""
        stored, held, is_kept, displaced = {}, None, False, None
        for kind, amounts, _ in self.events:
            if kind == "answer" and stored and _is_far(amounts, stored):
                held, is_kept = amounts, is_kept and amounts == held
            elif kind in ("answer", "import"):
                stored, held, is_kept, displaced = amounts, None, False, displaced if amounts == stored else None
            elif kind == "accept" and held:
                stored, held, is_kept, displaced = held, None, False, stored
            elif kind == "keep" and held:
                is_kept = True
            elif kind == "keep" and displaced:
                stored, held, is_kept, displaced = displaced, stored, True, None
        return stored, held, is_kept, displaced

    @property
    def stored(self):
        return self.standing[0]

    @property
    def needs_a_word(self):
        _, held, is_kept, _ = self.standing
        return held is not None and not is_kept

    def has(self, *kinds):
        return any(kind in kinds for kind, *_ in self.events)

    def forget(self, account):
        def without(amounts):
            return amounts and {name: amount for name, amount in amounts.items() if name != account}

        self.events = [(kind, without(amounts), name) for kind, amounts, name in self.events]


def _is_far(new, old):
    """The tests move money by under a tenth, or by a factor of three or more."""
    return any(not 0.5 < new[name] / old[name] < 2 for name in new.keys() & old.keys())


class Close:
    """The frozen money of the month, by account."""

    def __init__(self):
        self.lines, self.is_whole, self.currency = [], False, None
        """Each line is an account or None, its client, and its amount."""

    @property
    def total(self):
        return sum(amount for *_, amount in self.lines)

    def of_client(self, client, accounts):
        return [line for line in self.lines if line[0] in accounts or line[:2] == (None, client)]

    def has_closed(self, client, accounts):
        if client is None or self.is_whole:
            return self.is_whole
        frozen = {account for account, *_ in self.lines}
        return any(line[1] == client for line in self.lines) or bool(accounts and frozen >= set(accounts))

    def close(self, money, clients, client, currency, again):
        """Returns whether the command goes through."""
        accounts = clients.get(client, ())
        if self.has_closed(client, accounts) and not again:
            return False
        replaced = self.lines if client is None else self.of_client(client, accounts)
        kept = [line for line in self.lines if not (again and line in replaced)]
        owners, frozen = {each: name for name, own in clients.items() for each in own}, {line[0] for line in kept}
        new = [
            (account, owners.get(account), amount * PER_DOLLAR[currency])
            for account, amount in money.items()
            if account not in frozen and (client is None or account in accounts)
        ]
        if (kept and currency != self.currency) or not (new or (kept and client is None)):
            return False
        self.lines, self.currency, self.is_whole = kept + new, currency, self.is_whole or client is None
        return True

    def forget(self, accounts, clients, client):
        owners = {each: name for name, own in clients.items() for each in own}
        lines = [
            (None, owners.get(a), amount) if a in accounts else (a, name, amount) for a, name, amount in self.lines
        ]
        self.lines = [(account, None if name == client else name, amount) for account, name, amount in lines]


class Books:
    """An account is a source's name and an id. All of them count in dollars."""

    def __init__(self):
        self.days = {}
        """By source, unit and day. A unit is an account, or "" where all accounts are replaced together."""
        self.sheets = {}
        """By table, these are the stored amounts by day and account."""
        self.forgotten, self.close = set(), Close()

    def money(self):
        """Returns the stored amounts by day and account."""
        found = defaultdict(Counter)
        for (source, _, day), each in self.days.items():
            found[day].update({(source, name): amount for name, amount in each.stored.items()})
        for rows in self.sheets.values():
            for (day, name), amount in rows.items():
                found[day]["files", name] += amount
        return {day: {a: n for a, n in of_day.items() if a not in self.forgotten} for day, of_day in found.items()}

    def by_account(self):
        return sum(map(Counter, self.money().values()), Counter())

    def forget(self, accounts):
        self.forgotten |= set(accounts)
        for (source, _, _), day in self.days.items():
            for name in (name for of_source, name in accounts if of_source == source):
                day.forget(name)
