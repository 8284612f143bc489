# The Dagster instance for several machines. docs/deployment.md explains it.
storage:
  postgres:
    postgres_url: # postgresql+psycopg2://user:password@host/database
      env: DAGSTER_POSTGRES_URL

run_launcher:
  module: dagster_celery.launcher
  class: CeleryRunLauncher
  config:
    broker:
      env: REDIS_URL
    backend:
      env: REDIS_URL

concurrency:
  runs:
    max_concurrent_runs: 4 # the workers' processes, all told
  pools: # runs of one source at a time, out of politeness: racing runs are safe
    granularity: run
    default_limit: 2

run_monitoring: # fails a run whose worker has vanished: see dagster_celery_config.py
  enabled: true
  poll_interval_seconds: 10
  start_timeout_seconds: 3600 # with a worker gone, a run may have to wait for another
  free_slots_after_run_end_seconds: 60

run_retries: # and launches it again. What a vendor made fail is left to the sensors, which back off
  enabled: true
  max_retries: 3
  retry_on_asset_or_op_failure: false

compute_logs: # runs log through the event log, so no folder is shared
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

retention:
  sensor:
    purge_after_days:
      skipped: 7

telemetry:
  enabled: false
nux:
  enabled: false
