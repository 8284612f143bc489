"""The commands `take-over-postgres` and `take-over-warehouse` make a database the copy of this lake."""

from ad_assets.cli.output import confirm, say
from ad_assets.errors import BadUsage
from ad_assets.project import Project


def take_over(section: str, clear: bool, yes: bool) -> None:
    project = Project.open()
    if (replica := getattr(project, section)) is None:
        raise BadUsage(f"The settings have no [{section}]. Add it, with the address of the database.")
    fate = (
        "All rows that were copied so far will be deleted."
        if clear
        else "This lake's days will replace the other's. Days that only the other has stay, unless you pass --clear."
    )
    say(f"The database will be the copy of {project.lake.storage.url}, and refuse any other lake. {fate}")
    confirm("Go on?", yes)
    replica.take_over(clear)
    say("Done. `ad-assets sync` copies this lake's rows.")
