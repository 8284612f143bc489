# Dagster's settings for ad_assets, and yours to change. docs/dagster.md explains them.
instance_class: {module: ad_assets.orchestration.storage, class: HomeInstance} # faster, and bounded in size
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  pools: # one run for each source at a time, out of politeness: racing runs are safe
    granularity: run
    default_limit: 1
run_monitoring:
  enabled: true
  max_runtime_seconds: 43200 # ends a run whose machine has vanished
  free_slots_after_run_end_seconds: 60
python_logs:
  python_log_level: INFO # or each event of a run would be printed
compute_logs: # runs log through Dagster's event log
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
retention:
  sensor:
    purge_after_days:
      skipped: 7
