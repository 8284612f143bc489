"""What `doctor` says of the rates, the clients and the apps."""

from collections.abc import Callable

from ad_assets.days import DAY, between, today
from ad_assets.errors import Problem
from ad_assets.lake.findings import listed
from ad_assets.models import accounts
from ad_assets.models.inputs import Inputs
from ad_assets.models.tables import PROFIT

_RECENT = 30 * DAY


def check_rates(missing_rates: Callable[[], list[str]]) -> str:
    if gaps := missing_rates():
        raise Problem(" ".join(gaps))
    return "each account that is known so far has a rate"


def check_clients(inputs: Inputs) -> str:
    """A mistyped id would leave a client's money out of its page. Before a source has answered, it cannot be told."""
    rows = accounts.standings(inputs).rows([]).to_pylist()
    known = {(row["source"], row["account_id"]) for row in rows}
    answered = {source for source, _ in known}
    clients = inputs.settings.clients
    strays = [
        f"{each} in `{source}` of [clients.{name}]"
        for name, client in clients.items()
        for source, each in client.ids
        if source in answered and (source, each) not in known
    ]
    if strays:
        raise Problem(f'No account is known as {listed(strays)}. `ad-assets sql "FROM ads.accounts"` lists the ids.')
    free = [f"{row['source']} {row['account_id']}" for row in rows if row["client"] is None]
    return f"accounts without a client: {listed(free, ', ')}" if free else "each known account has a client"


def check_apps(inputs: Inputs) -> str:
    """Money that matches no app is no fault: it stays under its own id."""
    from ad_assets.lake.query import View, sql

    query = (
        "SELECT app FROM ads.profit WHERE NOT list_contains($apps, app) "
        "GROUP BY app ORDER BY sum(abs(revenue) + abs(spend)) DESC, app"
    )
    views = {PROFIT.name: View(PROFIT, between(today() - _RECENT, today()))}
    ids = sql(inputs.lake, query, views, {"apps": list(inputs.settings.apps)})["app"].to_pylist()
    return f"ids that match no app, the largest first: {listed(ids, ', ')}" if ids else "no stored id lacks an app"
