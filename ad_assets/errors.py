"""Failures that we expect. Each message names the thing, the cause and the cure, and holds no secret."""


class Problem(Exception):
    """An expected failure: it is printed as it stands, with no traceback."""


class BadUsage(Problem):
    """The error for wrong settings or a wrong command line."""


class Transient(Problem):
    """A failure after which the same call may well work."""
