"""The `ads.*` tables: one currency, each amount counted once. They are a source whose vendor is the lake."""
