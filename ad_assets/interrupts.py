"""A Ctrl-C can land anywhere, also where a library makes an error of it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


def is_interrupt(class_name: str) -> bool:
    """Tells whether this is Python's interrupt or Dagster's."""
    return class_name in ("KeyboardInterrupt", "DagsterExecutionInterruptedError")


def hide_logged_interrupts() -> None:
    """SQLAlchemy logs the traceback of an interrupt that comes while it closes a connection, and then raises it."""
    if logging.lastResort:
        logging.lastResort.addFilter(_is_no_interrupt)


def _is_no_interrupt(record: logging.LogRecord) -> bool:
    return not (record.exc_info and record.exc_info[0] and is_interrupt(record.exc_info[0].__name__))


@contextmanager
def interrupts_restored() -> Iterator[None]:
    """An error that an interrupt caused, such as `release unlocked lock`, gives way to the interrupt."""
    try:
        yield
    except Exception as error:
        if isinstance(error, RuntimeError) and str(error) == "Query interrupted":  # DuckDB keeps no cause.
            raise KeyboardInterrupt from None
        cause = error.__context__
        while isinstance(cause, Exception):
            cause = cause.__context__
        if cause and is_interrupt(type(cause).__name__):
            raise cause from None
        raise
