"""AppsFlyer's step of `init`: where the deliveries arrive."""

from typing import Any

from ad_assets.sources.appsflyer.source import AppsFlyer, NotYetDelivered
from ad_assets.sources.interview import Draft, Interview


def ask(interview: Interview, draft: Draft) -> dict[str, Any] | None:
    def accept(answer: str) -> dict[str, Any] | None:
        if not answer:
            return None
        section = {"source": draft.location(answer)}
        for _, attempt in draft.open(AppsFlyer, section).diagnose():
            try:
                interview.found(attempt())
            except NotYetDelivered as problem:
                interview.warn(problem)
        return section

    interview.heading(
        "AppsFlyer",
        "It reads Cost ETL's deliveries (docs/appsflyer.md). Name the s3://bucket/prefix or the folder that holds "
        "them, at most three folders down.",
    )
    return interview.ask("Deliveries (Enter skips AppsFlyer)", accept, flag="--appsflyer")
