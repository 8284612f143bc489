"""A Ctrl-C can land anywhere, also where a library makes an error of it."""

from collections.abc import Iterator
from contextlib import contextmanager


def is_interrupt(class_name: str) -> bool:
    """Tells whether this is Python's interrupt or Dagster's."""
    return class_name in ("KeyboardInterrupt", "DagsterExecutionInterruptedError")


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
