"""Seeded inputs, made once a day and kept in the cache."""
