"""What a case is built from: folders, servers, our commands and the peers'."""

import json
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import tomli_w

from ad_assets.days import DAY, between, today
from ad_assets.sandbox import World
from ad_assets_tests.servers import Postgres
from benchmarks.cache import CACHE
from benchmarks.s3 import S3
from benchmarks.targets import Target
from benchmarks.timing import Command
from benchmarks.vendors import Vendors

PROGRAMS = Path(sys.executable).parent
PEERS_PYTHON = Path(sys.prefix) / "peers/bin/python"
"""Has benchmarks/requirements.txt, which may want other versions than ad_assets does."""
_EMPTY_DATABASE = """
import os, psycopg
server, _, name = os.environ["DATABASE_URL"].rpartition("/")
with psycopg.connect(server, autocommit=True) as connection:
    for statement in f"DROP DATABASE {name} WITH (FORCE)", f"CREATE DATABASE {name}", "CHECKPOINT":
        connection.execute(statement)
"""


@dataclass
class Contest:
    title: str
    commands: Mapping[str, Command]
    targets: Sequence[Target] = ()
    check: Callable[[], str] | None = None
    """Looks at what the last runs left, and says what it found. It raises `Failed` if that is wrong."""
    method: str = ""


@dataclass
class Site:
    """A user's working folder."""

    folder: Path
    variables: dict[str, str]
    settings: dict[str, Any] = field(default_factory=dict)
    s3: S3 | None = None

    def configure(self, **changes: Any) -> None:
        self.settings |= changes
        (self.folder / "ad_assets.toml").write_text(tomli_w.dumps(self.settings))

    def command(self, *arguments: object, before: Sequence[Sequence[object]] = ()) -> Command:
        return Command(arguments, self.folder, self.variables, before, self.s3)

    def cli(self, *arguments: object, before: Sequence[Sequence[object]] = ()) -> Command:
        return self.command(PROGRAMS / "ad-assets", *arguments, before=before)

    def first_sync(self, *arguments: object) -> Command:
        """Into a new lake, home and database."""
        return self.cli("sync", *arguments, before=self.removal("lake", "home"))

    def removal(self, *folders: str) -> list[list[object]]:
        database: list[list[object]] = [[sys.executable, "-c", _EMPTY_DATABASE]]
        return [["rm", "-rf", *folders], *(database if "DATABASE_URL" in self.variables else [])]

    def table(self, name: str) -> Path:
        return self.folder / "lake/tables" / name.replace(".", "/")


class Bench(ExitStack):
    """For one case. Its servers stop, and its folders go, when it is closed."""

    def __init__(self, scale: float, repeats: int) -> None:
        super().__init__()
        self.scale, self.repeats = scale, repeats
        CACHE.mkdir(exist_ok=True)
        self._folder = self.enter_context(tempfile.TemporaryDirectory(prefix="work-", dir=CACHE))

    def scaled(self, full: int, least: int = 1) -> int:
        return max(least, round(full * self.scale))

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="", dir=self._folder))

    def vendors(self, world: World | None = None) -> Vendors:
        return self.enter_context(Vendors(self.folder(), world))

    def site(self, vendors: Vendors, start: date, postgres: bool = False, **sections: dict[str, Any]) -> Site:
        """Each section switches a source on, and adds to the sandbox's settings for it."""
        offered, site = vendors.settings(), self._place(vendors.environment, postgres)
        site.configure(
            start_date=start,
            home="home",
            ecb_url=offered["ecb_url"],
            **{name: offered[name] | section for name, section in sections.items()},
            **({"postgres": {"url": "env:DATABASE_URL"}} if postgres else {}),
        )
        return site

    def peer(
        self,
        script: str,
        task: dict[str, object],
        variables: Mapping[str, str] = {},
        postgres: bool = False,
        python: object = sys.executable,
    ) -> Command:
        """It finds `task.json` in its folder, and writes to `out` there."""
        place = self._place(variables, postgres)
        (place.folder / "task.json").write_text(json.dumps(task, default=str))
        path = Path(__file__).with_name("peers") / f"{script}.py"
        return place.command(python, path, before=place.removal("out"))

    def _place(self, variables: Mapping[str, str], postgres: bool) -> Site:
        database = {"DATABASE_URL": self._postgres.new_database()} if postgres else {}
        return Site(self.folder(), {**variables, **database})

    @cached_property
    def _postgres(self) -> Postgres:
        return self.enter_context(Postgres(durable=True))


Case = Callable[[Bench], Iterator[Contest]]


def past_days(count: int) -> list[date]:
    """The latest that have ended in every time zone."""
    return between(today() - (count + 1) * DAY, today() - 2 * DAY)


def from_to(days: list[date]) -> list[object]:
    return ["--from", days[0], "--to", days[-1]]
