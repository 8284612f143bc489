"""Costs and revenue that people keep in files of their own. The files are the whole truth of each table."""
