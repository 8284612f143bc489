"""Which settings a lake serves. Two that differ would undo each other's `ads.*` tables at every sync.

Settings that are edited, moved or redeployed succeed the earlier ones. They are a rival if the earlier ones are seen
to be still in use, or if they have been succeeded themselves and come back.
"""

import socket
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from ad_assets.engine.jobs import ApiSettings
from ad_assets.engine.source import Source, SourceSettings
from ad_assets.errors import BadUsage
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import fingerprint
from ad_assets.models.retired import public_keys
from ad_assets.models.settings import ModelSettings

_NAME = "settings"
_REMEMBERED = 10


class _Place(NamedTuple):
    host: str
    file: str
    lake: str


class _Tenure(msgspec.Struct):
    """A time during which the lake served the same terms."""

    terms: str
    currency: str
    fetched: set[str]
    """The sources and accounts that were switched on."""
    places: list[_Place]


class Claim:
    """One settings file's claim to write to a lake."""

    def __init__(
        self,
        lake: Lake,
        file: Path | None,
        settings: ModelSettings,
        sections: Mapping[str, SourceSettings],
        sources: Sequence[Source],
    ) -> None:
        self._lake, self._currency, self._sources = lake, settings.currency, sources
        self._place = _Place(socket.gethostname(), str(file or ""), lake.storage.url)
        # Secrets and the pace of requests may differ from one machine to the next.
        keys = {
            name: {key: value for key, value in public_keys(section).items() if key not in ApiSettings.model_fields}
            for name, section in sections.items()
        }
        self._terms = fingerprint(keys, settings.model_dump(include={"currency", "fx_rates", "clients", "apps"}))

    def check(self) -> None:
        self._refuse_rival(self._lake.state(_NAME, list[_Tenure]).get(_NAME, []))

    def record(self, take_over: bool = False) -> None:
        def change(document: dict[str, list[_Tenure]]) -> dict[str, list[_Tenure]]:
            tenures = document.get(_NAME, [])
            if not take_over:
                self._refuse_rival(tenures)
            if not tenures or tenures[-1].terms != self._terms:
                tenure = _Tenure(self._terms, self._currency, self._fetched(), [self._place])
                return {_NAME: [*tenures[-_REMEMBERED:], tenure]}
            *earlier, last = tenures
            places = last.places if self._place in last.places else [*last.places[-_REMEMBERED:], self._place]
            return {_NAME: [*earlier, msgspec.structs.replace(last, places=places)]}

        self._lake.update_state(_NAME, list[_Tenure], change)

    def _refuse_rival(self, tenures: list[_Tenure]) -> None:
        if tenures and self._is_rival(tenures[-1], tenures[:-1]):
            last, own = tenures[-1], self._place
            other = last.places[-1]
            raise BadUsage(
                f"The lake {own.lake} is kept by other settings, {other.file or 'given in code'} on {other.host}, in "
                f"{last.currency}. These differ in currency, rates, clients, apps or a source's section, and the two "
                "would undo each other's work. Make them alike, or give each a `lake` of its own. To hand the lake "
                "over to these settings, stop using the others and run `ad-assets sync --take-over`."
            )

    def _is_rival(self, last: _Tenure, earlier: list[_Tenure]) -> bool:
        own = self._place
        if last.terms == self._terms or own in last.places:
            return False
        here = [place.file for place in last.places if (place.host, place.lake) == (own.host, own.lake)]
        if here and not any(file and Path(file).exists() for file in here):
            return False
        if here and (last.currency != self._currency or not last.fetched <= self._fetched()):
            return True
        # From a new machine, the same terms may come back once: that is a rollback.
        comebacks = [tenure for tenure in earlier if tenure.terms == self._terms]
        return len(comebacks) > 1 or any(own in tenure.places for tenure in comebacks)

    def _fetched(self) -> set[str]:
        return {f"{each.name} {account}" for each in self._sources for account in ("", *each.account_ids(each.tables))}
