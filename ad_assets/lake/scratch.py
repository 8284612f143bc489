"""A run's own folder. Its lock outlives no process, so what a killed run leaves can be told and removed."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ad_assets.lake.storage import StorageDown, cure_for


@contextmanager
def scratch_folder(root: Path, name: str) -> Iterator[Path]:
    folder, lock = root / name, FileLock(root / f"{name}.lock", thread_local=False)
    with writing_in(root):
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / "sweeping"):
            lock.acquire()
        folder.mkdir(exist_ok=True)
    try:
        yield folder
    finally:
        _remove(folder)
        lock.release()


def sweep(root: Path) -> list[str]:
    """Removes the folders of dead processes, and returns their names."""
    dead = []
    for lock in root.glob("*.lock"):
        with FileLock(root / "sweeping"), suppress(Timeout):
            if lock.exists():
                with FileLock(lock, timeout=0):
                    dead += [lock.stem] if lock.with_suffix("").exists() else []
                    _remove(lock.with_suffix(""))
    return dead


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise no_room(folder, error) from None


def no_room(folder: Path, error: Exception) -> StorageDown:
    remedy = "Get the right to write there" if isinstance(error, PermissionError) else "Free some space there"
    cure = cure_for(error, f"{remedy}, or set `home` to another folder")
    return StorageDown(f"Cannot write in {folder}: {error}. {cure}.")


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        folder.with_name(f"{folder.name}.lock").unlink()
