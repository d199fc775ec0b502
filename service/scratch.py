"""Temporary folders for users' files. Those that a killed process left can be swept away."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir

from filelock import FileLock

PREFIX = "linc-scratch-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Its lock is held for as long as it is in use. The system frees the lock of a dead process."""
    folder = Path(gettempdir(), PREFIX + uuid.uuid4().hex)
    lock = _lock_of(folder)
    lock.acquire()
    try:
        folder.mkdir(mode=0o700)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        lock.release()
        _lock_path(folder).unlink(missing_ok=True)


def sweep_scratch() -> None:
    """Delete the folders that no living process uses."""
    for folder in Path(gettempdir()).glob(f"{PREFIX}*/"):
        with suppress(OSError):  # it is in use, or is another user's
            with _lock_of(folder):
                shutil.rmtree(folder)
            _lock_path(folder).unlink()


def _lock_path(folder: Path) -> Path:
    return folder.with_suffix(".lock")


def _lock_of(folder: Path) -> FileLock:
    return FileLock(_lock_path(folder), timeout=0, mode=0o600, thread_local=False)
