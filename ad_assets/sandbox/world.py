"""Who exists: a mobile games publisher with ad networks and apps, which also sells merchandise on Amazon."""

from dataclasses import dataclass
from typing import NamedTuple

from ad_assets.sandbox.amazon.entities import PRODUCTS, Campaign, Portfolio, build_entities
from ad_assets.sandbox.figures import stable_hash
from ad_assets.sandbox.size import Size

# Every secret that the sandbox hands out contains this, so that a search for it finds any leak.
SECRET_MARKER = "SANDBOXSECRET"


class Marketplace(NamedTuple):
    region: str
    currency: str
    time_zone: str
    id: str


MARKETPLACES = {
    "US": Marketplace("NA", "USD", "America/Los_Angeles", "ATVPDKIKX0DER"),
    "DE": Marketplace("EU", "EUR", "Europe/Paris", "A1PA6795UKMFR9"),
    "JP": Marketplace("FE", "JPY", "Asia/Tokyo", "A1VC38T7YXB528"),
    "UK": Marketplace("EU", "GBP", "Europe/London", "A1F83G8C2ARO7P"),
    "CA": Marketplace("NA", "CAD", "America/Los_Angeles", "A2EUQ1WTGCTBG2"),
    "IN": Marketplace("EU", "INR", "Asia/Kolkata", "A21TJRUUN4KGV"),
    "BR": Marketplace("NA", "BRL", "America/Sao_Paulo", "A2Q3Y263D00KWC"),
    "AU": Marketplace("FE", "AUD", "Australia/Sydney", "A39IBJ37TRP1C6"),
    "AE": Marketplace("EU", "AED", "Asia/Dubai", "A2VIGQ35RCS4UG"),
    "SA": Marketplace("EU", "SAR", "Asia/Riyadh", "A17E79C6D8DWNP"),
}
# The ECB has no rate for the last two, so only add_profile uses them.
_USUAL_COUNTRIES = list(MARKETPLACES)[:-2]
_NETWORK_HOMES = [("USD", "America/New_York"), ("EUR", "Europe/Berlin"), ("JPY", "Asia/Tokyo")]


@dataclass
class Network:
    code: str
    name: str
    currency: str
    time_zone: str


@dataclass(frozen=True)
class Login:
    variable: str
    client_id: str
    client_secret: str
    refresh_token: str


@dataclass
class Profile:
    id: str
    name: str
    country: str
    type: str
    view_only: bool
    products: tuple[str, ...]
    logins: list[Login]
    account_id: str
    entity_id: str
    portfolios: list[Portfolio]
    campaigns: list[Campaign]

    @property
    def region(self) -> str:
        return MARKETPLACES[self.country].region

    @property
    def currency(self) -> str:
        return MARKETPLACES[self.country].currency

    @property
    def time_zone(self) -> str:
        return MARKETPLACES[self.country].time_zone

    @property
    def iso_country(self) -> str:
        return "GB" if self.country == "UK" else self.country


class World:
    """The same arguments always give the same world. Further keywords are the fields of `Size`."""

    def __init__(self, seed: int = 1, networks: int = 2, profiles: int = 4, logins: int = 2, **size: int):
        self.seed = seed
        self.size = Size(**size)
        self.networks = [self._network(index) for index in range(networks)]
        self.logins = [self._login(index) for index in range(logins)]
        self.profiles: list[Profile] = []
        self._profiles_made = 0
        # In each four: two marketplaces of one global account, a vendor, and a seller on its own.
        # The first four also have one oddity each.
        for index in range(profiles):
            self.add_profile(
                _USUAL_COUNTRIES[index % len(_USUAL_COUNTRIES)],
                vendor=index % 4 == 2,
                view_only=index == 1,
                products=PRODUCTS[:1] if index == 3 else PRODUCTS,
                logins=self.logins[:2] if index == 2 else [self.logins[index // 2 % logins]],
                account_id=self.profiles[-1].account_id if index % 4 == 1 else None,
            )

    def add_profile(
        self,
        country: str = "CA",
        *,
        vendor: bool = False,
        view_only: bool = False,
        products: tuple[str, ...] = PRODUCTS,
        logins: list[Login] | None = None,
        account_id: str | None = None,
    ) -> Profile:
        """Unless `account_id` is given, a seller gets a global account and a vendor one of the other kind."""
        self._profiles_made += 1
        number = stable_hash(self.seed, "profile", self._profiles_made)
        entity_id = f"ENTITY{number:016X}"[:19]
        portfolios, campaigns = build_entities(number, products, self.size)
        profile = Profile(
            id=str(10**15 + number % (3 * 10**15)),
            name=f"Pixel Harbor {'Wholesale' if vendor else 'Store'} {country} {self._profiles_made}",
            country=country,
            type="vendor" if vendor else "seller",
            view_only=view_only,
            products=products,
            logins=logins or self.logins[:1],
            account_id=account_id or (entity_id if vendor else f"amzn1.ads-account.g.{number:025x}"),
            entity_id=entity_id,
            portfolios=portfolios,
            campaigns=campaigns,
        )
        self.profiles.append(profile)
        return profile

    def profile(self, profile_id: str) -> Profile:
        return {profile.id: profile for profile in self.profiles}[profile_id]

    def remove_profile(self, profile_id: str) -> None:
        self.profiles.remove(self.profile(profile_id))

    def profiles_of(self, login: Login) -> list[Profile]:
        return [profile for profile in self.profiles if login in profile.logins]

    def _network(self, index: int) -> Network:
        code = 21_000_000_000 + stable_hash(self.seed, "network", index) % 10**9
        return Network(str(code), f"Pixel Harbor Games {index + 1}", *_NETWORK_HOMES[index % 3])

    def _login(self, index: int) -> Login:
        number = stable_hash(self.seed, "login", index)
        return Login(
            variable=f"SANDBOX_AMAZON_LOGIN_{index + 1}",
            client_id=f"amzn1.application-oa2-client.{number:032x}",
            client_secret=f"amzn1.oa2-cs.v1.{SECRET_MARKER}{stable_hash(number, 'secret'):x}",
            refresh_token=f"Atzr|{SECRET_MARKER}{stable_hash(number, 'refresh'):x}",
        )
