"""Work shared between this machine's cores."""

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from loky import ProcessPoolExecutor
from tqdm import tqdm


def usable_cores() -> int:
    return os.process_cpu_count() or 1


def parallel_map[Job, Result](
    work: Callable[[Job], Result], jobs: Sequence[Job], description: str, *, processes: bool = False
) -> list[Result]:
    """With a progress bar. Threads suit image codecs; work that is mostly Python needs processes."""
    workers = max(1, min(usable_cores(), len(jobs)))
    pool = ProcessPoolExecutor(workers) if processes else ThreadPoolExecutor(workers)
    try:
        return list(tqdm(pool.map(work, jobs), description, len(jobs), leave=False, delay=1, mininterval=1))
    finally:
        pool.shutdown(**{"kill_workers" if processes else "cancel_futures": True})


def share_cores_between_stages() -> None:
    """Idle threads sleep instead of spinning, and a stage that waits for Python gets its turn sooner.

    Call it before NumPy and PyTorch are imported.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.setswitchinterval(0.0003)


def prefetched[Result](items: Iterable[Result], ahead: int, chunk: int = 1) -> Generator[Result]:
    """The same items and errors. A thread makes them, some chunks ahead, while the caller works."""
    source, pool = iter(items), ThreadPoolExecutor(1)
    pending = deque(pool.submit(list, islice(source, chunk)) for _ in range(ahead))
    try:
        while made := pending.popleft().result():
            pending.append(pool.submit(list, islice(source, chunk)))
            yield from made
    finally:
        pool.shutdown(cancel_futures=True)
