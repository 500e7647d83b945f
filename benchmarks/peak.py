"""The machine's arithmetic peak, the work in each main path's network, and the runtimes' times for it."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.models import fast_posture, untrained


def measure(bench: Bench) -> Iterator[str]:
    runs = fast_posture(bench), untrained(bench, "activity-fast"), untrained(bench, "activity-paper")
    yield from bench.run("benchmarks.arithmetic", *runs).printed.splitlines()
    yield from bench.run("benchmarks.runtimes", *runs[:2]).printed.splitlines()[-2:]
