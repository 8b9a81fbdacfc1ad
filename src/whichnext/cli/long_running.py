"""Settings of the process itself, for one that serves for weeks."""

import ctypes
import gc
import platform
import sys
import threading
import time

OPEN_FILES = 10_240  # the most that every macOS grants
_TRIM_SECONDS = 10


def prepare() -> None:
    """Call once all is imported and wired."""
    gc.freeze()  # a full collection over all that was imported would stall every request for 0.1 s
    _allow_open_files()
    if platform.libc_ver()[0] == "glibc":
        threading.Thread(target=_keep_trimming, daemon=True).start()


def _allow_open_files() -> None:
    """Each mapped shard holds one, and a shell on macOS starts with room for 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < OPEN_FILES:
            most = OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, OPEN_FILES)
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


def _keep_trimming() -> None:
    """glibc would keep what each thread once needed, so that a server only ever seemed to grow."""
    trim = ctypes.CDLL(None).malloc_trim
    while True:
        time.sleep(_TRIM_SECONDS)
        trim(ctypes.c_size_t(0))
