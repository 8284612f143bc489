"""Reads the files that Amazon's console, its APIs and other tools have written."""
