"""Simulates Amazon Ads."""
