"""Reporting API v1 has a small daily quota, and one of its reports covers several accounts and tables."""
