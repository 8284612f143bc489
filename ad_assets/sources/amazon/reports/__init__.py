"""Holds a job and a decoder for each of Amazon's three reporting APIs."""
