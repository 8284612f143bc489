"""The report page: one HTML file, made from the `ads.*` tables, that needs no network."""
