"""The command `prune` deletes the archived answers that no stored day rests on."""

from collections import Counter

from ad_assets.cli.output import confirm, print_table, say
from ad_assets.engine.removal import prune as pruning
from ad_assets.project import Project


def prune(unsettled: bool, dry_run: bool, yes: bool) -> None:
    project = Project.open()
    with project.run(project.models) as run:
        found = {
            each: pruning.prunable(each, tables, unsettled, run.scratch) for each, tables in project.holdings.items()
        }
    going = Counter(answer.table.name for each in found.values() for answer in each.answers)
    if not going and not any(each.payloads for each in found.values()):
        say("Nothing to prune: every archived answer is in use, or has days that have not settled.")
        return
    rows = [(name, f"{count:,}", f"{going[name]:,}") for each in found.values() for name, count in each.total.items()]
    print_table(("table", "answers", "to delete"), rows, numeric=("answers", "to delete"))
    if dry_run:
        say("A dry run: nothing was changed.")
        return
    confirm(f"Delete {going.total():,} archived answers for good?", yes)
    for source, each in found.items():
        pruning.prune(source, each)
    say(f"Deleted {going.total():,} archived answers. The tables and their history are as they were.")
