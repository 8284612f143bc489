name: spend
profile: spend
flags:
  send_anonymous_usage_stats: false
models:
  +materialized: table
