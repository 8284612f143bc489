"""The workers' settings. `celery -A dagster_celery.app worker` finds this file in its working folder."""

import os

from celery import current_app, signals
from celery.worker import state

broker_url = result_backend = os.environ["REDIS_URL"]
worker_concurrency = 2
worker_disable_prefetch = True  # a busy worker leaves the next run to an idle one
worker_max_tasks_per_child = 1  # each run reads the settings afresh, and gives its memory back

# Dagster takes a run for alive while Redis says that its task has started, and a machine that dies never
# takes that back. So the record expires, unless the worker's heartbeat keeps renewing it.
result_expires = 30


@signals.heartbeat_sent.connect
def _renew_running_tasks(**_: object) -> None:
    backend = current_app.backend
    for request in list(state.active_requests):
        backend.expire(backend.get_key_for_task(request.id), result_expires)
