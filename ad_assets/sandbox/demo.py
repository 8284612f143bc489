"""The demo's story: a games publisher that also advertises for two clients' shops."""

from pathlib import Path
from typing import Any

from ad_assets.sandbox.figures import Row
from ad_assets.sandbox.sandbox import Sandbox
from ad_assets.sandbox.world import World

_CLIENTS: dict[str, dict[str, Any]] = {
    "acme": {"name": "Acme Toys", "currency": "EUR", "monthly_budget": 100_000},
    "bolt": {"name": "Bolt Games", "monthly_budget": 60_000},
}
_SHOPS = (("acme", "US"), ("acme", "DE"), ("bolt", "UK"))
# Those that the ads.* tables read. The shops have no other ad products.
_REPORTS = [
    *("sp_campaigns", "sp_targeting", "sp_search_terms", "sp_advertised_products"),
    *("sb_campaigns", "sb_targeting", "sb_search_terms"),
    *("sd_campaigns", "sd_targeting", "sd_advertised_products"),
]


def demo_sandbox(folder: Path) -> Sandbox:
    world = World(profiles=0, sites=3)
    for client, country in _SHOPS:
        world.add_profile(country).name = _CLIENTS[client]["name"]
    sandbox = Sandbox(folder, world)
    sandbox.inject("amazon.sp_search_terms", edit=_add_bargain_hunters)
    return sandbox


def demo_settings(sandbox: Sandbox) -> dict[str, Any]:
    settings, world = sandbox.settings(), sandbox.world
    settings["amazon"]["reports"] = _REPORTS
    settings["clients"] = {
        name: client | {"amazon": [profile.id for profile in world.profiles if profile.name == client["name"]]}
        for name, client in _CLIENTS.items()
    }
    games = {app.game.lower(): app.id for app in world.apps}
    settings["apps"] = {
        game.replace(" ", "_"): {"appsflyer": [app_id], "adx": [f"play.{game.replace(' ', '')}.example"]}
        for game, app_id in games.items()
    }
    return settings


def _add_bargain_hunters(rows: list[Row]) -> None:
    """Gives the searches that sold nothing a term of their own, which the report page then finds."""
    for row in rows:
        if not row["purchases30d"]:
            row["searchTerm"] = f"free {row['searchTerm']}"
