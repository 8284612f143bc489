"""What an advertiser has set up: portfolios, campaigns, ad groups, ads and targets.

Ids are drawn from the whole unsigned 64-bit range: nearly all pass 2**53, and half pass 2**63.
"""

from dataclasses import dataclass

from ad_assets.sandbox.figures import stable_hash
from ad_assets.sandbox.size import GAMES, Size, nth

SP, SB, SD = PRODUCTS = ("SPONSORED_PRODUCTS", "SPONSORED_BRANDS", "SPONSORED_DISPLAY")
ST, DSP = "SPONSORED_TELEVISION", "AMAZON_DSP"
CREATED = "2024-01-15"
_GOODS = ("plush toy", "board game", "hoodie", "art book")
_GOALS = {SP: "Search", SB: "Brand", SD: "Retargeting", ST: "Streaming", DSP: "Reach"}


@dataclass
class Portfolio:
    """A group of campaigns, with a monthly budget or none."""

    id: int
    name: str
    dollars: int | None


@dataclass
class Ad:
    """An ad for one product."""

    id: int
    name: str
    asin: str
    sku: str


@dataclass
class Target:
    """A keyword, product, category or audience that is bid on or excluded."""

    id: int
    type: str  # It is KEYWORD, PRODUCT, PRODUCT_CATEGORY or AUDIENCE.
    value: str
    match_type: str | None
    dollars: float | None
    negative: bool = False

    @property
    def text(self) -> str:
        """Reports show the target by this text."""
        name = {"PRODUCT": "asin", "PRODUCT_CATEGORY": "category", "AUDIENCE": "audience"}.get(self.type)
        return f'{name}="{self.value}"' if name else self.value


@dataclass
class AdGroup:
    """A campaign's ads that share their targets."""

    id: int
    name: str
    ads: list[Ad]
    targets: list[Target]


@dataclass
class Campaign:
    """A campaign of one ad product, or an order of Amazon DSP."""

    id: int
    name: str
    product: str
    state: str  # Everything in the campaign has this state too.
    dollars: int
    portfolio: Portfolio | None
    ad_groups: list[AdGroup]
    negative_targets: list[Target]
    legacy: bool = False  # It is of Sponsored Brands from before ad groups, which v3 leaves out.


def asin(*label: object) -> str:
    return f"B0{stable_hash(*label):016X}"[:10]


def build_portfolios(seed: int, size: Size) -> list[Portfolio]:
    return [
        Portfolio(stable_hash(seed, "portfolio", index), nth(GAMES, index), None if index % 2 else 20_000)
        for index in range(size.portfolios)
    ]


def build_campaigns(seed: int, products: tuple[str, ...], size: Size, portfolios: list[Portfolio]) -> list[Campaign]:
    campaigns = []
    for product in products:
        # After those that run come a paused and an archived one, which only exports show.
        for index, state in enumerate(["ENABLED"] * size.campaigns + ["PAUSED", "ARCHIVED"]):
            number, game = stable_hash(seed, product, index), nth(GAMES, index)
            groups = range(size.ad_groups if state == "ENABLED" else 1)
            campaign = Campaign(
                id=number,
                name=f"{game} | {_GOALS[product]}",
                product=product,
                state=state,
                dollars=500 + 50 * (number % 6),
                portfolio=portfolios[index % len(portfolios)] if portfolios and index % 2 == 0 else None,
                ad_groups=[_ad_group(number, product, game, group, size) for group in groups],
                negative_targets=[_negative(number)] if product == SP else [],
            )
            campaigns.append(campaign)
    return campaigns


def _ad_group(campaign_id: int, product: str, game: str, index: int, size: Size) -> AdGroup:
    number, name = stable_hash(campaign_id, index), f"{game} {nth(_GOODS, index)}"
    ads = [
        Ad(
            stable_hash(number, edition),
            f"{name}, {edition}",
            asin(name, edition),
            f"PH-{index}{edition}".upper(),
        )
        for edition in ("std", "deluxe")
    ]
    targets = [_target(number, product, name.lower(), target) for target in range(size.targets)]
    return AdGroup(number, name, ads, targets if product == SD else [*targets, _negative(number)])


def _target(group_id: int, product: str, subject: str, index: int) -> Target:
    number = stable_hash(group_id, "target", index)
    bid = 0.4 + number % 9 / 10
    if index % 2:
        return Target(number, "PRODUCT", asin(number), "PRODUCT_EXACT", bid)
    if product == SD:
        kind = "AUDIENCE" if number % 2 else "PRODUCT_CATEGORY"
        return Target(number, kind, str(number % 10**12), None, bid)
    return Target(number, "KEYWORD", nth((subject,), index // 2), ("BROAD", "PHRASE", "EXACT")[number % 3], bid)


def _negative(parent_id: int) -> Target:
    return Target(stable_hash(parent_id, "negative"), "KEYWORD", "free", "PHRASE", None, negative=True)
