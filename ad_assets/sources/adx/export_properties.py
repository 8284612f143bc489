"""Settles an export's network, currency, time zone and day from what the file and the flags say."""

import re
from collections.abc import Callable, Iterable, Set
from datetime import date
from functools import cache
from zoneinfo import available_timezones

from ad_assets.errors import Problem
from ad_assets.spreadsheet import currencies_of, fold, readings_of_date

Statement = tuple[str, str]  # It says who has stated something, and what.

_LABELS = {
    "account": ("publisher network", "rede do publisher", "network code", "network"),
    "currency": ("report currency", "moeda do relatorio", "currency"),
    "time zone": ("time zone", "fuso horario", "timezone", "report time zone"),
    "days": ("date range", "periodo"),
    "filters": (
        "filters",
        "filter",
        "filtros",
        "filtro",
        "filtres",
        "filtri",
        "过滤条件",
        fold("フィルタ"),
        fold("필터"),
    ),
}
_NO_FILTER = ("", "none", "n a", "no filters", "nenhum", "nenhuma", "ninguno", "aucun", "keine", "无")


class Properties:
    """The `label,value` lines above the header, or on the workbook's Properties sheet."""

    def __init__(self, file: str, notes: list[list[str]]) -> None:
        self._file = file
        lines = [list(filter(None, row)) for row in notes if any(row)]
        pairs = [(line[0], ", ".join(line[1:])) if line[1:] else line[0].partition(":")[::2] for line in lines]
        self._statements = {
            subject: [(f"its {label!r} line", value.strip()) for label, value in pairs if fold(label) in labels]
            for subject, labels in _LABELS.items()
        }

    @property
    def are_given(self) -> bool:
        return any(self._statements[subject] for subject in ("account", "time zone", "days"))

    def check_unfiltered(self) -> None:
        for source, text in self._statements["filters"]:
            if fold(text) not in _NO_FILTER:
                raise Problem(
                    f"{self._file} is filtered: {source} says {text!r}. It would pass for the whole of each day. "
                    "Export the report without filters."
                )

    def account(self, flag: str | None, only_network: str | None) -> str:
        """The only network of the settings stands in for the flag."""
        if flag is not None or only_network is None:
            return self._settle("account", flag, "1234567", _network_codes, [])
        if other := {code for _, text in self._statements["account"] for code in _network_codes(text)} - {only_network}:
            raise Problem(
                f"{self._file} is of network {min(other)}, while the settings have only {only_network}. "
                f"To load it all the same, give --account {min(other)} --closed-account."
            )
        return only_network

    def currency(self, flag: str | None, others: Iterable[Statement]) -> str:
        return self._settle("currency", flag, "USD", currencies_of, others)

    def time_zone(self, flag: str | None, others: Iterable[Statement]) -> str:
        return self._settle("time zone", flag, "America/New_York", _zones, others)

    def only_day(self, date_order: str | None) -> date | None:
        """Returns the day of a one-day report."""
        for source, text in self._statements["days"]:
            start, *ends = re.split(r"\s+(?:-|\u2013|to|a)\s+", text)
            readings = readings_of_date(start) if ends in ([], [start]) else {}
            if len(days := set(readings.values())) == 1:
                return days.pop()
            if date_order in readings:
                return readings[date_order]
            if days:
                raise Problem(
                    f"{self._file}: {text!r} in {source} can be read day first or month first. "
                    "Say which with --date-order dmy or --date-order mdy."
                )
        return None

    def _settle(
        self,
        subject: str,
        flag: str | None,
        example: str,
        meanings_of: Callable[[str], Set[str]],
        others: Iterable[Statement],
    ) -> str:
        """Returns the one value that fits everything said. A statement that we cannot read has no say."""
        option = "--" + subject.replace(" ", "-")
        statements = [*self._statements[subject], *others]
        agree = _fitting(statements, meanings_of) != set()  # If not, no flag is to blame.
        if flag is not None:
            if len(meanings_of(flag)) != 1:
                raise Problem(f"{self._file}: {option} {flag!r} is not valid. Write it as {option} {example}.")
            statements.append((option, flag))
        fitting = _fitting(statements, meanings_of)
        if fitting and len(fitting) == 1:
            return fitting.pop()
        said = "; ".join(f"{source} says {text!r}" for source, text in statements)
        if fitting == set():
            cure = f"Correct {option} or leave it out" if agree else "Export the report again"
            raise Problem(f"{self._file}: conflict over the {subject}: {said}. {cure}.")
        raise Problem(
            f"{self._file} does not tell its {subject}{f' ({said})' if said else ''}. "
            f"Give it, as in {option} {example}."
        )


def _fitting(statements: Iterable[Statement], meanings_of: Callable[[str], Set[str]]) -> set[str] | None:
    """Returns the values that fit every statement, or None if no statement can be read."""
    meanings = [set(meaning) for _, text in statements if (meaning := meanings_of(text))]
    return set.intersection(*meanings) if meanings else None


def _network_codes(text: str) -> Set[str]:
    # The line usually holds just the network's name, which may end in a year.
    found = re.fullmatch(r"(\d+)|.*\((\d{5,})\)", text.strip())
    return {found[1] or found[2]} if found else set()


@cache
def _zones(text: str) -> Set[str]:
    return {zone for zone in available_timezones() - {"localtime"} if zone.lower() == text.strip().lower()}
