"""Asks for the first day, the reporting currency, and where the tables go."""

import re
from collections import Counter
from datetime import date

from ad_assets.cli.doctor import try_conditional_puts
from ad_assets.cli.init.draft import SettingsDraft
from ad_assets.days import today
from ad_assets.errors import BadUsage, Problem
from ad_assets.sources.interview import Interview
from ad_assets.warehouse.settings import LABELS


def ask(interview: Interview, draft: SettingsDraft) -> None:
    def start_date(answer: str) -> None:
        try:
            day = date.fromisoformat(answer)
        except ValueError:
            raise BadUsage(f"{answer} is not a day. Write it as 2026-12-31.") from None
        if day > today():
            raise BadUsage(f"{day} is in the future. Choose {today()} or earlier.")
        draft.keep(start_date=day)

    def currency(answer: str) -> None:
        if not re.fullmatch("[A-Za-z]{3}", answer):
            raise BadUsage(f"{answer} is not a currency code. Write three letters, such as EUR.")
        draft.keep(currency=answer)

    def lake(answer: str) -> None:
        location = answer if answer == usual.lake else draft.location(answer)
        interview.found(f"the lake is {try_conditional_puts(draft.project(lake=location).lake.storage)}")
        draft.keep(lake=location)

    def postgres(answer: str) -> None:
        if answer:
            section = {"url": draft.reference(answer)}
            database = draft.project(postgres=section).postgres
            assert database
            interview.found(database.diagnose())
            draft.keep(postgres=section)

    usual = draft.project().settings
    commonest = Counter(draft.currencies or [usual.currency]).most_common(1)[0][0]
    interview.heading("Your tables")
    interview.ask("First day to fetch", start_date, str(usual.start_date), "--start-date")
    default = draft.values.get("currency", commonest)
    interview.ask("Currency of the combined tables", currency, default, "--currency")
    interview.ask("Lake, a folder or s3://bucket/prefix", lake, usual.lake, "--lake")
    _name_missing_rates(interview, draft)
    interview.heading(
        "Postgres",
        "Every table can be copied there too. Say where its postgresql:// URL is kept, "
        "such as env:DATABASE_URL. Do not type the URL itself.",
    )
    interview.ask("Reference (Enter skips Postgres)", postgres, flag="--postgres")
    _ask_for_a_warehouse(interview, draft)


def _ask_for_a_warehouse(interview: Interview, draft: SettingsDraft) -> None:
    section: dict[str, str] = {}

    def kind(answer: str) -> None:
        if answer and answer.lower() not in LABELS:
            raise BadUsage(f"{answer} is not a kind of warehouse. Choose from {', '.join(LABELS)}.")
        section.update(kind=answer.lower())

    def tried(**keys: str) -> None:
        warehouse = draft.project(warehouse=section | keys).warehouse
        assert warehouse
        interview.found(warehouse.diagnose())
        draft.keep(warehouse=section | keys)

    def database(answer: str) -> None:
        if not answer:
            raise BadUsage("Name BigQuery's project, or Snowflake's database.")
        section.update(database=answer)

    interview.heading("Warehouse", f"Every table can be copied to one of {', '.join(LABELS)} too.")
    interview.ask("Kind (Enter skips it)", kind, flag="--warehouse")
    if section["kind"] == "duckdb":
        interview.ask(
            "File", lambda path: tried(database=draft.location(path)), "warehouse.duckdb", "--warehouse-database"
        )
    elif not section["kind"] and any(map(interview.given, ("--warehouse-database", "--warehouse-credentials"))):
        raise BadUsage(f"Add --warehouse, with one of {', '.join(LABELS)}.")
    elif section["kind"]:
        interview.ask("Project or database", database, flag="--warehouse-database")
        interview.ask(
            "Where its credentials are kept",
            lambda answer: tried(credentials=draft.reference(answer)),
            flag="--warehouse-credentials",
        )


def _name_missing_rates(interview: Interview, draft: SettingsDraft) -> None:
    """Rates can be added later, so the settings are written anyway."""
    try:
        gaps = draft.project().models.missing_rates(draft.currencies)
    except Problem as problem:
        gaps = [str(problem)]
    for gap in gaps:
        interview.warn(gap)
