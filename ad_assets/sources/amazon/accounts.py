"""The logins and the profiles that they reach."""

from functools import cached_property
from itertools import product

from ad_assets.engine.group import Context
from ad_assets.errors import Problem
from ad_assets.sources.amazon.client import Login
from ad_assets.sources.amazon.profiles import Profile, list_profiles, merged, stored_profiles
from ad_assets.sources.amazon.settings import AmazonSettings
from ad_assets.sources.amazon.transport import Transport
from ad_assets.threads import side_by_side

_HEARD = "amazon/logins"


class Accounts:
    def __init__(self, settings: AmazonSettings, context: Context) -> None:
        self.settings, self._context = settings, context
        self.failures: dict[tuple[str, str], Problem] = {}
        """By login and region, from the last listing."""
        self.answered: list[str] = []
        """As `login region`, from the last listing."""
        self._transport = Transport(settings)
        self._logins: dict[str, Login] = {}

    @cached_property
    def stored(self) -> list[Profile]:
        return stored_profiles(self._context.lake)

    @cached_property
    def profiles(self) -> dict[str, Profile]:
        """As stored, until `list_all` has asked Amazon."""
        return {profile.profile_id: profile for profile in self.stored}

    @cached_property
    def _heard(self) -> dict[str, bool]:
        return self._context.lake.state(_HEARD, bool)

    def login(self, reference: str) -> Login:
        if reference not in self._logins:
            self._logins.setdefault(reference, Login(reference, self._context.credentials, self._transport))
        return self._logins[reference]

    def list_all(self) -> None:
        def listing(place: tuple[str, str]) -> list[Profile] | Problem:
            try:
                return list_profiles(self.login(place[0]), place[1])
            except Problem as problem:
                return problem

        places: list[tuple[str, str]] = list(product(self.settings.logins, self.settings.regions))
        answers = side_by_side(listing, places)
        self.failures = {place: answer for place, answer in answers.items() if isinstance(answer, Problem)}
        self.answered = [" ".join(place) for place in places if place not in self.failures]
        listed = [profile for answer in answers.values() if isinstance(answer, list) for profile in answer]
        self.profiles = {profile.profile_id: profile for profile in merged(self.stored, listed, set(self.failures))}

    def unheard_of(self) -> list[str]:
        """The logins that have never answered in all regions, so that some profiles may be unknown."""
        heard = self._heard.keys() | self.answered
        return [
            login for login in self.settings.logins if any(f"{login} {r}" not in heard for r in self.settings.regions)
        ]

    def remember(self, answered: list[str]) -> None:
        self._context.lake.update_state(_HEARD, bool, lambda heard: heard | dict.fromkeys(answered, True))

    def reach(self, account: str) -> tuple[Login, Profile]:
        """Raises what stands in the way. A login that has never answered stands for its unknown profiles."""
        profile = self.profiles.get(account)
        places = (
            [(profile.login, profile.region)] if profile else [(account, region) for region in self.settings.regions]
        )
        for place in places:
            if place in self.failures:
                raise self.failures[place]
        assert profile
        return self.login(profile.login), profile
