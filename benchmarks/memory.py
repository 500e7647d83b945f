"""The peak memory of `prepare`, on a drive and on one ten times as long."""

from pathlib import Path

from benchmarks.processes import cost_of
from incabin.synthetic.dad import SimulatedDad


def measure(folder: Path) -> str:
    short, long = (_peak_mb(folder / str(seconds), seconds) for seconds in (1, 10))
    return f"Peak memory of prepare: {short:.0f} MB; with 10x the frames {long:.0f} MB, {long / short:.2f}x"


def _peak_mb(folder: Path, seconds: int) -> float:
    simulation = SimulatedDad(
        training_drivers=2, test_drivers=0, normal_recordings=1, seconds=seconds, size=(43, 56)
    )
    simulation.write(folder / "data")
    return cost_of(folder, "experiments.activity", "prepare", "--data.root=data").peak_mb
