"""How many of each thing the world holds. They multiply into the number of rows a day."""

from dataclasses import dataclass

GAMES = ("Gem Quest", "Tiny Tycoon", "Word Harbor", "Sky Racers")


@dataclass(frozen=True)
class Size:
    """The counts of a world's entities."""

    # These count Ad Manager's sites of each network, ad units of each site, and countries of each ad unit.
    sites: int = 2
    ad_units: int = 2
    countries: int = 2
    # These count Amazon's portfolios of each profile, campaigns of each ad product, and each of the rest inside the
    # last.
    portfolios: int = 3
    campaigns: int = 2
    ad_groups: int = 2
    targets: int = 2
    search_terms: int = 2
    # These count AppsFlyer's apps, campaigns of each app and network, and countries and publishers of each campaign.
    apps: int = 3
    app_campaigns: int = 1
    geos: int = 3
    publishers: int = 1


def nth(names: tuple[str, ...], index: int) -> str:
    """Returns a distinct name for any index: the given ones, then numbered repeats of them."""
    lap, position = divmod(index, len(names))
    return f"{names[position]} {lap + 1}" if lap else names[position]
