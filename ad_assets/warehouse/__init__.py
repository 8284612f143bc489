"""The copy of the lake in BigQuery, Snowflake or a DuckDB file."""
