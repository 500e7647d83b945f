"""Runs commands as users do, and says what they cost."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

ACTIVITY, POSTURE = "experiments.activity", "experiments.posture"
QUIET = "--trainer.enable_progress_bar=false"
_CHECKOUT = Path(__file__).parents[1]


class Cost(NamedTuple):
    seconds: float
    peak_mb: float
    printed: str


class Rate(NamedTuple):
    """From a short job and a long one, so that starting up is counted apart from the work."""

    each_s: float
    start_s: float
    peak_mb: float
    memory_growth: float

    @classmethod
    def of(cls, job: Callable[[int], Cost], few: int, many: int) -> Rate:
        short, long = job(few), job(many)
        each_s = (long.seconds - short.seconds) / (many - few)
        return cls(each_s, short.seconds - few * each_s, long.peak_mb, long.peak_mb / short.peak_mb)

    def __str__(self) -> str:
        return f"{1000 * self.each_s:,.1f} ms each after {self.start_s:.0f} s, {self.peak_mb:,.0f} MB"

    def against(self, baseline: Rate, target: float) -> str:
        return f"{baseline.each_s / self.each_s:.1f}x (target {target:g}x): {self}, against {baseline}"


@dataclass(frozen=True)
class Bench:
    folder: Path

    def run(self, module: str, *arguments: object, plain: bool = False) -> Cost:
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-m", module, *map(str, arguments)]
        settings = os.environ | {"PYTHONPATH": str(_CHECKOUT), "INCABIN_PLAIN": str(int(plain))}
        with tempfile.TemporaryFile("w+") as output:
            start = time.perf_counter()
            process = subprocess.Popen(command, cwd=self.folder, env=settings, stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            output.seek(0)
            printed = output.read()
        if status:
            raise SystemExit(f"{' '.join(command)} failed:\n{printed[-3000:]}")
        return Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), printed)

    def once(self, product: str, module: str, *arguments: object) -> None:
        """Run the command unless an earlier benchmark has left what it makes."""
        if not (self.folder / product).exists():
            self.run(module, *arguments)

    def has_finished(self, run: str) -> bool:
        record = self.folder / run / "run.json"
        return record.exists() and json.loads(record.read_text())["finished"]

    def fresh(self, name: str) -> Path:
        shutil.rmtree(self.folder / "out" / name, ignore_errors=True)
        return self.folder / "out" / name
