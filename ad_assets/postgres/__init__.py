"""The copy of the lake in Postgres."""
