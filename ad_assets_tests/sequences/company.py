"""A site with three vendors, a sheet and two copies, whose vendors serve just what the books say they do."""

import os
import shutil
from datetime import date

from ad_assets.days import between, today
from ad_assets.engine.planner import SyncRequest
from ad_assets.project import Project
from ad_assets.sandbox import World
from ad_assets_tests.sequences.books import Day
from ad_assets_tests.site import ago
from ad_assets_tests.sources.appsflyer.deliveries import deliver, row

HISTORY = 5
APPS, SHEET_ACCOUNTS = ("com.first.app", "com.second.app"), ("Quince Ltd", "Sorrel Ltd")
TABLES = {"adx": "adx.revenue", "amazon": "amazon.sp_campaigns", "appsflyer": "appsflyer.cost_channel"}


def new_world():
    return World(networks=2, profiles=2, logins=1, sites=1, ad_units=1, campaigns=1, ad_groups=1, portfolios=1)


class Company:
    def __init__(self, site, books):
        self.site, self.books, world = site, books, site.sandbox.world
        self.ids = {
            "adx": [network.code for network in world.networks],
            "amazon": [profile.id for profile in world.profiles],
            "appsflyer": list(APPS),
            "files": list(SHEET_ACCOUNTS),
        }
        self.accounts = [(source, each) for source, ids in self.ids.items() for each in ids]
        self.words = {account: f"Zq{number}secret" for number, account in enumerate(self.accounts)}
        """The account's name, and that of its campaigns."""
        for network in world.networks:
            network.currency, network.time_zone, network.name = "USD", "UTC", self.words["adx", network.code]
        for profile in world.profiles:
            profile.country, profile.name = "US", self.words["amazon", profile.id]
            for campaign in profile.campaigns:
                campaign.name = profile.name
        for source in ("adx", "amazon"):
            for account in self.ids[source]:
                site.sandbox.inject(TABLES[source], account=account, edit=self._vendor(source, account))
        self.sheet, self.section, self.path = {}, "fees", "costs/fees.csv"
        self.clients = {"acme": self.accounts[::2], "bolt": self.accounts[1::2]}
        self.on, self.off_sections, self.currency, self._delivered = set(self.ids), set(), "USD", 0
        self._configure()

    def add_days(self):
        """Those up to today that the vendors do not know yet."""
        for day in between(self.site.settings["start_date"], today()):
            for source, unit in self.units():
                names = [unit] if unit else APPS
                sound = {name: 10_000 * (1 + self.accounts.index((source, name))) for name in names}
                self.books.days.setdefault((source, unit, day), Day(sound))
            self.sheet = {(day, name): 100 for name in SHEET_ACCOUNTS} | self.sheet
        self.save_sheet()

    def units(self):
        return [*((source, each) for source in ("adx", "amazon") for each in self.ids[source]), ("appsflyer", "")]

    def deliver(self):
        if "appsflyer" in self.on:
            self._delivered += 1
            rows = [
                row(
                    day, float(amount), app_id=app, campaign=self.words["appsflyer", app], clicks=amount, timezone="UTC"
                )
                for (source, _, day), each in self.books.days.items()
                if source == "appsflyer"
                for app, amount in each.served.items()
            ]
            deliver(self.site.folder / "bucket", today(), self._delivered, rows, report="channel")

    def save_sheet(self):
        lines = [f"{day},{name},{self.words['files', name]},{fee}" for (day, name), fee in sorted(self.sheet.items())]
        (path := self.site.folder / self.path).parent.mkdir(exist_ok=True)
        path.write_text("\n".join(["Day,Client,Creator,Fee", *lines]))

    def save_settings(self):
        settings, columns = (
            self.site.settings,
            {"date": "Day", "account": "Client", "campaign": "Creator", "amount": "Fee"},
        )
        for source, section in self._sections.items():
            settings.pop(source, None)
            settings |= {source: section} if source in self.on else {}
        files = {name: {"enabled": False} for name in self.off_sections}
        if "files" in self.on:
            files[self.section] = {"path": self.path, "kind": "spend", "currency": "USD", "columns": columns}
        settings.pop("files", None)
        settings |= {"files": files} if files else {}
        settings["clients"] = {
            name: {source: [each for of, each in own if of == source] for source in self.ids}
            for name, own in self.clients.items()
        }
        settings["clients"]["bolt"]["currency"] = "EUR"
        self.site.change(currency=self.currency)

    def rebuilt(self):
        """Returns a project whose tables come from the archive alone, in an empty home and without copies."""
        folder = self.site.folder.parent / "rebuilt"
        shutil.rmtree(folder, ignore_errors=True)
        for part in ("raw", "state"):
            shutil.copytree(self.site.lake / part, folder / "lake" / part)
        places = {"lake": str(folder / "lake"), "home": folder / "home", "postgres": None, "warehouse": None}
        settings = self.site.project.settings.model_copy(update=places)
        project = Project.open(settings)
        for source, tables in project.holdings.items():
            with project.run(source) as run:
                used = [each for each in tables if self.site.project.lake.files(each)]
                project.rebuild(run, used, date.min, date.max)
        project = Project.open(settings)
        with project.run(project.models) as run:
            project.sync(run, SyncRequest([each for each in project.models.tables if each.name in _COMPARED]))
        return project

    def _configure(self):
        site, (first, last) = self.site, (ago(HISTORY), ago(-60))
        rates = [f"{day},EUR,USD,2" for day in between(first, last)]
        (site.folder / "rates.csv").write_text("\n".join(["date,base,quote,rate", *rates]))
        (site.folder / "bucket").mkdir()
        site.configure(
            days=HISTORY,
            adx={"check_totals": False, "lookback_days": 60, "poll_seconds": 0.002},
            amazon={"reports": ["sp_campaigns"], "snapshots": [], "api": "v3", "poll_seconds": 0.002},
            appsflyer={"source": "bucket"},
            postgres={"url": "env:DATABASE_URL"},
            warehouse={"kind": "duckdb", "database": "warehouse.duckdb"},
            fx_rates=["rates.csv"],
        )
        assert os.environ["DATABASE_URL"]
        self._sections = {source: site.settings[source] for source in TABLES}
        self.save_settings()

    def _vendor(self, source, account):
        """One row for each day. Its traffic moves with its money, so that only Stability has anything to say."""
        columns = ("AD_EXCHANGE_REVENUE", "AD_EXCHANGE_IMPRESSIONS") if source == "adx" else ("cost", "clicks")

        def edit(rows):
            by_day = {date.fromisoformat(str(each.get("date") or each["DATE"])): each for each in rows}
            served = {day: self.books.days[source, account, day].served[account] for day in by_day}
            return [each | {columns[0]: float(served[day]), columns[1]: served[day]} for day, each in by_day.items()]

        return edit


_COMPARED = ("ads.fx_rates", "ads.spend", "ads.revenue", "ads.daily", "ads.coverage", "ads.closes")
