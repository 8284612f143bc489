"""The command `take-over-postgres` makes a database the copy of this lake."""

from ad_assets.cli.output import confirm, say
from ad_assets.errors import BadUsage
from ad_assets.project import Project


def take_over(clear: bool, yes: bool) -> None:
    project = Project.open()
    if project.postgres is None:
        raise BadUsage("The settings have no [postgres]. Add it, with the url of the database.")
    fate = (
        "All rows that were copied so far will be deleted."
        if clear
        else "This lake's days will replace the other's. Days that only the other has stay, unless you pass --clear."
    )
    say(f"The database will be the copy of {project.lake.storage.url}, and refuse any other lake. {fate}")
    confirm("Go on?", yes)
    project.postgres.take_over(clear)
    say("Done. `ad-assets sync` copies this lake's rows.")
