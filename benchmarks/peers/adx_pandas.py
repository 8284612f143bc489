"""Runs a report with Google's client, and writes its rows by day with pandas."""

import json
import os
import time
from pathlib import Path

import pandas as pd
from google.oauth2.service_account import Credentials
from googleapiclient.discovery import build_from_document

task = json.loads(Path("task.json").read_text())
credentials = Credentials.from_service_account_info(
    json.loads(os.environ[task["credentials"].removeprefix("env:")]),
    scopes=["https://www.googleapis.com/auth/admanager"],
)
networks = build_from_document(
    Path(task["discovery"]).read_text(),
    credentials=credentials,
    client_options={"api_endpoint": task["endpoint"]},
).networks()
reports, results = networks.reports(), networks.reports().results()

first, last = (
    dict(zip(("year", "month", "day"), map(int, task[end].split("-")), strict=True)) for end in ("first", "last")
)
definition = {
    "reportType": "HISTORICAL",
    "dimensions": ["DATE", "SITE", "DEVICE_CATEGORY_NAME", "AD_UNIT_ID", "AD_UNIT_NAME"],
    "metrics": ["AD_EXCHANGE_CLICKS", "AD_EXCHANGE_IMPRESSIONS", "AD_EXCHANGE_REVENUE"],
    "dateRange": {"fixed": {"startDate": first, "endDate": last}},
}
body = {"displayName": "Revenue", "reportDefinition": definition}
report = reports.create(parent=f"networks/{task['network_codes'][0]}", body=body).execute()
run = reports.run(name=report["name"], body={}).execute()
while not run.get("done"):
    time.sleep(task["poll_seconds"])
    run = networks.operations().reports().runs().get(name=run["name"]).execute()

records, token = [], None
while True:
    page = results.fetchRows(name=run["response"]["reportResult"], pageSize=10_000, pageToken=token).execute()
    for row in page.get("rows", []):
        day, site, device, unit_id, unit = row["dimensionValues"]
        clicks, impressions, revenue = row["metricValueGroups"][0]["primaryValues"]
        records.append(
            (
                day["intValue"],
                site["stringValue"],
                device["stringValue"],
                unit_id["intValue"],
                unit["stringValue"],
                int(clicks["intValue"]),
                int(impressions["intValue"]),
                revenue["doubleValue"],
            )
        )
    if not (token := page.get("nextPageToken")):
        break

columns = [
    "date",
    "site",
    "device_category",
    "ad_unit_id",
    "ad_unit_name",
    "clicks",
    "impressions",
    "revenue",
]
for day, rows in pd.DataFrame(records, columns=columns).groupby("date"):
    (folder := Path(f"out/date={pd.Timestamp(day).date()}")).mkdir(parents=True)
    rows.drop(columns="date").to_parquet(folder / "data.parquet", index=False)
