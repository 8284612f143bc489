"""What all Amazon peers need: ten reports in flight, each read into Arrow by DuckDB, the fastest way."""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import requests

TASK = json.loads(Path("task.json").read_text())
_LOGIN = json.loads(os.environ[TASK["logins"][0].removeprefix("env:")])
_session, _database = requests.Session(), duckdb.connect()
_token = _session.post(TASK["token_url"], _LOGIN | {"grant_type": "refresh_token"}).json()["access_token"]


def _call(method: str, region: str, path: str, profile: str | None = None, body: object = None) -> Any:
    headers = {"Authorization": f"Bearer {_token}", "Amazon-Advertising-API-ClientId": _LOGIN["client_id"]}
    headers |= {"Amazon-Advertising-API-Scope": profile} if profile else {}
    url = TASK["endpoint"].format(region=region) + path
    while (answer := _session.request(method, url, headers=headers, json=body)).status_code == 429:
        time.sleep(float(answer.headers.get("Retry-After", TASK["poll_seconds"])))
    answer.raise_for_status()
    return answer.json()


_PROFILES = sorted(  # which mixes the regions, so that no one of them throttles
    (str(profile["profileId"]), region)
    for region in TASK["regions"]
    for profile in _call("GET", region, "/v2/profiles")
)


def _report(name: str, kept_in: Path | None, order: tuple[str, str, str, str]) -> pa.Table:
    (profile, region, first, last), report = order, TASK["reports"][name]
    shape = {"columns": list(report["columns"]), "timeUnit": "DAILY", "format": "GZIP_JSON"}
    body = {"startDate": first, "endDate": last, "configuration": report["configuration"] | shape}
    status = _call("POST", region, "/reporting/reports", profile, body)
    while status["status"] != "COMPLETED":
        time.sleep(TASK["poll_seconds"])
        status = _call("GET", region, f"/reporting/reports/{status['reportId']}", profile)
    with tempfile.NamedTemporaryFile(suffix=".json.gz", dir=kept_in, delete=kept_in is None) as file:
        file.write(_session.get(status["url"]).content)
        file.flush()
        query = "SELECT *, ? AS profile_id FROM read_json(?, format = 'array', columns = ?)"
        return _database.cursor().execute(query, [profile, file.name, report["columns"]]).to_arrow_table()


def reports(name: str, kept_in: Path | None = None) -> Iterator[pa.Table]:
    with ThreadPoolExecutor(10) as pool:
        orders = [(*profile, *days) for profile in _PROFILES for days in TASK["ranges"]]
        yield from pool.map(partial(_report, name, kept_in), orders)
