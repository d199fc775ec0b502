"""Has glibc give freed memory back, which it would otherwise keep for each thread that used it."""

import ctypes
import platform
import threading
import time

M_ARENA_MAX = -8  # as in malloc.h
ARENAS = 2
SECONDS_BETWEEN_TRIMS = 15


def return_freed_memory() -> None:
    """Call it before other threads start. Without it a replica grows with every fit."""
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(M_ARENA_MAX, ARENAS)

    def trim() -> None:
        while True:
            time.sleep(SECONDS_BETWEEN_TRIMS)
            libc.malloc_trim(0)

    threading.Thread(target=trim, name="trim", daemon=True).start()
