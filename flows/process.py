"""How the command and its workers set up their process. It imports no library, as it must come before them."""

import atexit
import ctypes
import gc
import os
import sys


def tune_process() -> None:
    """Settings that suit a short run over large arrays."""
    gc.set_threshold(200_000)  # sweeps during imports, and at exit, free little
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and our matrices are tiny
    _keep_freed_memory()


def _keep_freed_memory() -> None:
    """glibc hands each freed array back to the system, and faulting its pages in again can outlast the arithmetic."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold = -1, -3  # their numbers in malloc.h
        mallopt(trim_threshold, 128 * 2**20)
        # The most that it allows, and more than a column of a chunk of rows.
        mallopt(mmap_threshold, 32 * 2**20)
