"""Turns checked answers into day files in three steps: gather, merge and write."""
