"""Simulates Google Ad Manager."""
