"""Readying the process for a command that loads models."""

import ctypes
import os
import platform

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3  # from malloc.h


def quieten_libraries() -> None:
    """They read these as they are imported. The user's own environment wins."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")


def prepare_for_models() -> None:
    """Call this before transformers is imported."""
    quieten_libraries()
    # oneDNN keeps a kernel for each shape that it has met, at megabytes each, and most never recur.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "128")
    if platform.libc_ver()[0] == "glibc":
        # By default each large tensor is given back to the system and faulted in again, which
        # costs a fifth of a forward pass on a CPU.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 2**25)
        mallopt(M_TRIM_THRESHOLD, 2**29)
        mallopt(M_TOP_PAD, 2**26)

    from transformers.utils import logging

    # A bar for every checkpoint that is read or written is noise; one for a download is not.
    logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
