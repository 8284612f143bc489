"""Who exists: a mobile games publisher with ad networks and apps, which also sells merchandise on Amazon."""

import random
from dataclasses import dataclass, field
from datetime import date
from itertools import cycle
from typing import NamedTuple

from ad_assets.sandbox.campaigns import DSP, PRODUCTS, SB, Campaign, Portfolio, build_campaigns, build_portfolios
from ad_assets.sandbox.events import Events
from ad_assets.sandbox.figures import stable_hash
from ad_assets.sandbox.size import GAMES, Size, nth

# Every secret that the sandbox hands out contains this, so that a search for it finds any leak.
SECRET_MARKER = "SANDBOXSECRET"


class Marketplace(NamedTuple):
    """One of Amazon's national stores."""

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
    "EG": Marketplace("EU", "EGP", "Africa/Cairo", "ARBP9OOSHTCHU"),
}
# The ECB has no rate for the last three, so only add_profile uses them.
_USUAL_COUNTRIES = list(MARKETPLACES)[:-3]
_NETWORK_HOMES = [("USD", "America/New_York"), ("EUR", "Europe/Berlin"), ("JPY", "Asia/Tokyo")]
_APP_HOMES = [("USD", "UTC"), ("EUR", "Europe/Berlin"), ("JPY", "Asia/Tokyo")]
_WESTERN_ZONES = ("America/Los_Angeles", "Pacific/Honolulu", "America/Sao_Paulo")
MEDIA_SOURCES = ("googleadwords_int", "Facebook Ads", "tiktokglobal_int", "applovin_int")


@dataclass
class Network:
    """An Ad Manager network."""

    code: str
    name: str
    currency: str
    time_zone: str


@dataclass
class App:
    """A game in one store, under the id that AppsFlyer gives it."""

    id: str
    game: str
    currency: str
    time_zone: str

    @property
    def os(self) -> str:
        return "android" if "." in self.id else "ios"


def nth_app(index: int) -> App:
    game = nth(GAMES, index)
    package = f"com.pixelharbor.{game.lower().replace(' ', '')}"
    return App(package if index % 2 else f"id{1_500_000_000 + index}", game, *_APP_HOMES[index % 3])


@dataclass(frozen=True)
class Login:
    """An Amazon user's credentials, and the variable that holds them."""

    variable: str
    client_id: str
    client_secret: str
    refresh_token: str


@dataclass
class Profile:
    """One Amazon account in one marketplace, or an advertiser of Amazon DSP."""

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
    sub_type: str | None = None  # An example is AMAZON_ATTRIBUTION.
    reports_only: bool = False  # The user has report rights alone.
    revoked: set[str] = field(default_factory=set)  # The profile once had these products.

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
    """The same arguments always give the same world. Further keywords are the fields of `Size`.

    `eventful` is the first and last day of a period over which `events` are scattered.
    """

    def __init__(
        self,
        seed: int = 1,
        networks: int = 2,
        profiles: int = 4,
        logins: int = 2,
        eventful: tuple[date, date] | None = None,
        **size: int,
    ) -> None:
        self.seed, self.eventful = seed, eventful
        self.events = Events()
        self.size = Size(**size)
        self.networks = [self._network(index) for index in range(networks)]
        self.apps = [nth_app(index) for index in range(self.size.apps)]
        self.logins = [self._login(index) for index in range(logins)]
        self.profiles: list[Profile] = []
        self.advertisers: list[Profile] = []  # These are the advertisers of Amazon DSP.
        self._profiles_made = 0
        # Each four are two marketplaces of one global account, a vendor, and a seller on its own.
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
        if eventful:
            self._scatter_events(*eventful)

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
        portfolios = build_portfolios(number, self.size)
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
            campaigns=build_campaigns(number, products, self.size, portfolios),
        )
        self.profiles.append(profile)
        return profile

    def add_advertiser(self, country: str = "US", *, logins: list[Login] | None = None) -> Profile:
        """Adds an advertiser of Amazon DSP. Only Reporting v1 knows it."""
        advertiser = self.add_profile(country, products=(DSP,), logins=logins)
        advertiser.type, advertiser.id = "dsp", f"58{advertiser.id}"
        self.advertisers.append(self.profiles.pop())
        return advertiser

    def add_legacy_campaigns(self, profile: Profile) -> None:
        for campaign in build_campaigns(stable_hash(profile.id, "legacy"), (SB,), self.size, []):
            campaign.name, campaign.legacy = f"{campaign.name} (legacy)", True
            profile.campaigns.append(campaign)

    def profile(self, profile_id: str) -> Profile:
        return {profile.id: profile for profile in self.profiles}[profile_id]

    def remove_profile(self, profile_id: str) -> None:
        self.profiles.remove(self.profile(profile_id))

    def grant(self, profile: Profile, product: str, first: date | None = None) -> None:
        """Let a profile use an ad product, whose campaigns have run since the day `first`, or always."""
        profile.products = (*profile.products, product)
        profile.revoked.discard(product)
        if not any(campaign.product == product for campaign in profile.campaigns):
            profile.campaigns += build_campaigns(int(profile.id), (product,), self.size, profile.portfolios)
        if first:
            self.events.launch(f"{profile.id}/{product}", first)

    def revoke(self, profile: Profile, product: str) -> None:
        """Refuse a profile's reports of an ad product. Its campaigns run on, and stay in the truth."""
        profile.products = tuple(name for name in profile.products if name != product)
        profile.revoked.add(product)

    def profiles_of(self, login: Login) -> list[Profile]:
        return [profile for profile in self.profiles if login in profile.logins]

    def _scatter_events(self, first: date, last: date) -> None:
        chance = random.Random(self.seed)
        for network, zone in zip(self.networks[::2], cycle(_WESTERN_ZONES)):
            network.time_zone = zone
        for app, zone in zip(self.apps[::2], cycle(_WESTERN_ZONES)):
            app.time_zone = zone
        for accounts in (
            [network.code for network in self.networks],
            [profile.id for profile in self.profiles],
            [f"{app.id}/{source}" for app in self.apps for source in MEDIA_SOURCES],
        ):
            self.events.scatter(accounts, first, last, chance)
        self.events.late_cost(chance.choice(MEDIA_SOURCES))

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
