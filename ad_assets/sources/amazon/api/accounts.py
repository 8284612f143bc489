"""The logins, and the profiles and DSP advertisers that they reach."""

from datetime import datetime, timedelta
from functools import cached_property
from itertools import product

from msgspec.structs import replace

from ad_assets.days import now
from ad_assets.engine.group import Context
from ad_assets.errors import Problem
from ad_assets.lake.table import Table
from ad_assets.sources.amazon.api.advertisers import list_advertisers
from ad_assets.sources.amazon.api.client import Login
from ad_assets.sources.amazon.api.profiles import DSP, Profile, list_profiles, merged, stored_profiles
from ad_assets.sources.amazon.api.transport import Transport
from ad_assets.sources.amazon.catalogue import report_types
from ad_assets.sources.amazon.settings import AmazonSettings
from ad_assets.threads import side_by_side

_HEARD = "amazon/logins"
_DSP_REPORT = report_types()["dsp_campaigns"]


class Accounts:
    """The profiles and DSP advertisers that the logins reach. A login has a list for each region, and one for DSP."""

    def __init__(self, settings: AmazonSettings, context: Context) -> None:
        self.settings, self._context = settings, context
        self.failures: dict[tuple[str, str], Problem] = {}
        """These are the last listing's failures, by login and list."""
        self.answered: list[str] = []
        """These lists came in the last listing. Each is written as `login list`."""
        self._transport = Transport(settings)
        self._logins: dict[str, Login] = {}

    @cached_property
    def stored(self) -> list[Profile]:
        return self._remembered(stored_profiles(self._context.lake))

    @cached_property
    def profiles(self) -> dict[str, Profile]:
        """These are the stored profiles, until `list_all` has asked Amazon."""
        return {profile.profile_id: profile for profile in self.stored}

    @cached_property
    def _heard(self) -> dict[str, bool]:
        return self._context.lake.state(_HEARD, bool)

    @property
    def fetches_dsp(self) -> bool:
        chosen = filter(None, map(self.settings.of_profile, ("", *self.settings.profiles)))
        return any(_DSP_REPORT.name in reports for reports, _ in chosen)

    def now(self) -> datetime:
        """Returns the time by Amazon's clock, once a login has heard from it."""
        return now() + max((login.skew for login in list(self._logins.values())), key=abs, default=timedelta())

    def login(self, reference: str) -> Login:
        if reference not in self._logins:
            self._logins.setdefault(reference, Login(reference, self._context.credentials, self._transport))
        return self._logins[reference]

    def list_all(self) -> None:
        def listing(place: tuple[str, str]) -> list[Profile] | Problem:
            try:
                login, name = self.login(place[0]), place[1]
                return list_advertisers(login, self.settings.regions) if name == DSP else list_profiles(login, name)
            except Problem as problem:
                return problem

        lists = [*self.settings.regions, DSP] if self.fetches_dsp else self.settings.regions
        places = list(product(self.settings.logins, lists))
        answers = side_by_side(listing, places)
        self.failures = {place: answer for place, answer in answers.items() if isinstance(answer, Problem)}
        self.answered = [" ".join(place) for place in places if place not in self.failures]
        listed = [self._completed(each) for answer in answers.values() if isinstance(answer, list) for each in answer]
        self.profiles = {
            profile.profile_id: profile for profile in merged(self.stored, self._remembered(listed), set(self.failures))
        }

    def unheard_of(self, table: Table) -> list[str]:
        """Returns the logins that may have unknown profiles, since a list that the table needs never came."""
        heard, lists = self._heard.keys() | self.answered, self._lists_for(table)
        return [login for login in self.settings.logins if any(f"{login} {name}" not in heard for name in lists)]

    def remember(self, answered: list[str]) -> None:
        self._context.lake.update_state(_HEARD, bool, lambda heard: heard | dict.fromkeys(answered, True))

    def reach(self, account: str, table: Table) -> tuple[Login, Profile]:
        """Raises what stands in the way. A login that has never answered stands for its unknown profiles."""
        profile = self.profiles.get(account)
        for place in [profile.place] if profile else product([account], self._lists_for(table)):
            if place in self.failures:
                raise self.failures[place]
        assert profile
        profile.check()
        return self.login(profile.login), profile

    def _remembered(self, profiles: list[Profile]) -> list[Profile]:
        gone = self._context.forgotten.get("amazon", set())
        return [profile for profile in profiles if profile.profile_id not in gone]

    def _lists_for(self, table: Table) -> list[str]:
        return [DSP] if table is _DSP_REPORT.table else list(self.settings.regions)

    def _completed(self, profile: Profile) -> Profile:
        """Fills in from the settings what Amazon does not say."""
        own = self.settings.profiles.get(profile.profile_id)
        if own is None:
            return profile
        time_zone = profile.time_zone if profile.zone.key == profile.time_zone else own.time_zone or profile.time_zone
        return replace(profile, currency=profile.currency or own.currency or "", time_zone=time_zone)
