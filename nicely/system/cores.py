"""Use every core for work that releases the GIL: signature checks, and waiting for git."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
_CORES = min(os.cpu_count() or 1, 8)


def spread(work: Callable[[Sequence[T]], R], items: Sequence[T], *, least: int) -> list[R]:
    """Return `work`'s results on consecutive parts. A thread pays off from `least` items."""
    threads = min(_CORES, len(items) // least)
    if threads < 2:
        return [work(items)]
    from concurrent.futures import ThreadPoolExecutor

    size = -(-len(items) // threads)
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, (items[at : at + size] for at in range(0, len(items), size))))
