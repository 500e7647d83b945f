"""Sets an analysis of simulated drives against their exact truth."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd


@dataclass(frozen=True)
class Checked:
    measured: pd.DataFrame
    truth: pd.DataFrame

    @classmethod
    def of(cls, analysis: Path, drives: Iterable[Path]) -> "Checked":
        """`analysis` is what `analyze` wrote for the RGB-D folders `drives`, or for their `.db3`."""
        pairs = [(analysis / drive.name / "frames.csv", drive / "truth.csv") for drive in drives]
        measured, truth = (
            pd.concat(map(pd.read_csv, files), ignore_index=True) for files in zip(*pairs, strict=True)
        )
        return cls(measured, truth)

    def errors_mm(self, column: str) -> pd.Series:
        return (self.measured[column] - self.truth[column]).abs().dropna()

    def coverage(self, column: str) -> float:
        return float(self.measured[column][self.truth[column].notna()].notna().mean())

    def belt_state_agreement(self) -> float:
        occupied = self.truth["belt_state"].notna()
        return float((self.measured["belt_state"] == self.truth["belt_state"])[occupied].mean())
