"""The folder for inputs and for work under way. It can be deleted between runs."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from ad_assets.days import today

CACHE = Path(__file__).with_name(".cache")
_INPUTS = CACHE / f"inputs-{today()}"  # the vendors serve only recent days, so inputs age


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """A folder that `make` has filled."""
    folder, finished = _INPUTS / name, _INPUTS / f"{name}.finished"
    if not finished.exists():
        print(f"  making {name}", file=sys.stderr)
        for stale in {folder, *CACHE.glob("inputs-*")} - {_INPUTS}:
            shutil.rmtree(stale, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder)
        finished.touch()
    return folder
