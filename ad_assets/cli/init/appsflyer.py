"""Where the deliveries arrive."""

from ad_assets.cli.init.draft import SettingsDraft
from ad_assets.cli.init.flags import Flags
from ad_assets.cli.init.interview import Interview, found
from ad_assets.cli.output import say
from ad_assets.sources.appsflyer.source import NotYetDelivered


def ask(interview: Interview, draft: SettingsDraft, flags: Flags) -> None:
    def accept(answer: str) -> None:
        if not answer:
            return
        section = {"source": draft.location(answer)}
        project = draft.project(appsflyer=section)
        for _, attempt in project.sources["appsflyer"].diagnose():
            try:
                found(attempt())
            except NotYetDelivered as problem:
                say(problem, "warning", "yellow")
        draft.keep(appsflyer=section)

    interview.section(
        "AppsFlyer",
        "It reads Cost ETL's deliveries (docs/appsflyer.md), from the s3://bucket/prefix "
        "or folder that holds t=cost_etl_*/ or cost_etl/v1/.",
    )
    interview.ask("Deliveries (Enter skips AppsFlyer)", accept, flag="--appsflyer", given=flags.appsflyer)
