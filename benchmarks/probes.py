"""`probes.py RESULT tick SENSOR` or `probes.py RESULT read TABLE [START END]`: times the call alone."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

import ad_assets


def tick(sensor: str) -> Callable[[], object]:
    import dagster as dg

    from ad_assets.definitions import defs
    from ad_assets.orchestration.resources import CONNECTIONS

    resources = {key: defs.resources[key] for key in CONNECTIONS}
    context = dg.build_sensor_context(dg.DagsterInstance.get(), definitions=defs, resources=resources)
    return partial(defs.resolve_sensor_def(sensor).evaluate_tick, context)


def read(table: str, *days: str) -> Callable[[], object]:
    for module in ("pandas", "ad_assets.notebook"):
        import_module(module)
    return partial(ad_assets.read, table, *days)


result, probe, *arguments = sys.argv[1:]
call = tick(*arguments) if probe == "tick" else read(*arguments)
wall, cpu = time.perf_counter(), time.process_time()
answer = call()
Path(result).write_text(json.dumps({"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}))
print(answer)
