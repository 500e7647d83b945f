"""Work shared between this machine's cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

Job = TypeVar("Job")
Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(work: Callable[[Job], Result], jobs: Sequence[Job], description: str) -> list[Result]:
    """Run on threads, with a progress bar. Image codecs and NumPy release the interpreter's lock."""
    pool = ThreadPoolExecutor(usable_cores())
    try:
        return list(tqdm(pool.map(work, jobs), description, len(jobs), leave=False, delay=1, mininterval=1))
    finally:
        pool.shutdown(cancel_futures=True)
