"""`make bench`. This process loads no network, since a child starts with its parent's peak memory."""

import argparse
import importlib
from pathlib import Path

from benchmarks.bench import Bench

PARTS = ("peak", "posture", "activity", "training", "scaling")

parser = argparse.ArgumentParser(
    "python -m benchmarks", description="Speed and memory, as ratios in one run."
)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"by default all of {', '.join(PARTS)}")
parser.add_argument(
    "--work", type=Path, default=Path("runs/bench"), help="keeps the data and the trained models"
)
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"there is no part called {unknown.pop()}")
for part in options.parts or PARTS:
    print(f"\n{part}, on synthetic data", flush=True)
    for line in importlib.import_module(f"benchmarks.{part}").measure(Bench(options.work.resolve())):
        print(f"  {line}", flush=True)
