"""Takes forgotten accounts out of all that the lake and its copies hold. Each step can be run again."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ad_assets.engine.removal import accounts
from ad_assets.engine.removal.proof import check_sound
from ad_assets.engine.run import Run
from ad_assets.engine.source import Source
from ad_assets.engine.stages import run_stages
from ad_assets.lake.findings import Finding
from ad_assets.lake.forgotten import Forgotten
from ad_assets.lake.lake import notes_name
from ad_assets.lake.replica import Replica
from ad_assets.lake.table import Table
from ad_assets.models import closes
from ad_assets.models.group import Models
from ad_assets.threads import side_by_side


@dataclass
class Forgetting:
    """The removal of some accounts.

    The sources must know them as `forgotten`, whether or not the lake lists them yet.
    """

    accounts: Forgotten
    holdings: Mapping[Source, Sequence[Table]]
    """These are the sources of these accounts, each with its tables."""
    models: Models
    replicas: Sequence[Replica]
    client: str | None = None

    def check(self, scratch: Path) -> None:
        """Raises whatever would stop `clear` halfway. It changes nothing."""
        lake = self.models.lake
        for source, tables in self.holdings.items():
            accounts.check_archive(source, tables, scratch)
            check_sound(lake, tables)
            if self._reads_deliveries_again(source, tables):
                source.discover_once()
        check_sound(lake, [table for table in self.models.tables if not table.sql])
        closes.check_sound(lake)
        for replica in self.replicas:
            replica.diagnose()

    def clear(self, scratch: Path, findings: list[Finding]) -> Counter[str]:
        """Returns the receipt. `ads.*` follows when the models are next updated."""
        lake, done = self.models.lake, Counter[str]()
        for source, tables in self.holdings.items():
            run = Run(source, scratch, self.replicas, findings=findings)
            can_be_read = self._reads_deliveries_again(source, tables)
            done += accounts.clear_archive(source, tables, scratch)
            done["day files rewritten"] += accounts.clear_tables(source, tables, scratch)
            shared = [table for table in tables if table.sliced_by and not table.account]
            events = (event for table in shared for event in accounts.judged_again(run, source, table, can_be_read))
            files = side_by_side(lake.files, tables)
            run_stages(run, [table for table in tables if files[table]], events)
            prefixes = {schema.prefix for schema in source.view_schemas()}
            for replica in self.replicas:
                done.update(
                    f"in {replica.label}: {line}" for line in replica.forget(tables, source.forgotten, prefixes)
                )
            # A note on a table that is not kept by account may quote anyone's row.
            notes = [f"{notes_name(table)}.json" for table in tables if table.owner]
            lake.clear_state(source.forgotten, [f"jobs/{source.name}/", *notes])
        for replica in self.replicas if self.client else ():
            done.update(f"in {replica.label}: {line}" for line in replica.forget_client(str(self.client)))
        clients = self.models.inputs.clients
        owners = {(source, each): clients.get((source, each)) for source, ids in self.accounts.items() for each in ids}
        done["rows of closed months"] += closes.forget(lake, owners, self.client)
        return +done

    def _reads_deliveries_again(self, source: Source, tables: Sequence[Table]) -> bool:
        """Deliveries are read again only for a source that is in the settings and has held days."""
        reviews = (source.context.archive.reviews(table) for table in tables if table.is_delivered)
        return source in self.models.sources and any(each[""].hold for found in reviews for each in found.values())
