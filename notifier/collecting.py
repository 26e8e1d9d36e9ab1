"""Python's garbage collector, as a long-running process wants it."""

import gc


def settle() -> None:
    """Call it once started. Batches make many short-lived objects and few cycles, so the defaults collect in vain."""
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)
