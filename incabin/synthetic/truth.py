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
    def of(cls, analysis: Path, drives: Iterable[Path]) -> Checked:
        """`analysis` is what `analyze` wrote for the RGB-D folders `drives`, or for their `.db3`."""
        truths = {
            drive.name: pd.read_csv(drive / "truth.csv").copy().assign(recording=drive.name)
            for drive in drives
        }
        measured = [pd.read_csv(analysis / name / "frames.csv") for name in truths]
        return cls(pd.concat(measured, ignore_index=True), pd.concat(truths.values(), ignore_index=True))

    def errors(self, column: str) -> pd.Series:
        return (self.measured[column] - self.truth[column]).abs().dropna()

    def coverage(self, column: str) -> float:
        return float(self.measured[column][self.truth[column].notna()].notna().mean())

    def belt_state_agreement(self) -> float:
        occupied = self.truth["belt_state"].notna()
        return float((self.measured["belt_state"] == self.truth["belt_state"])[occupied].mean())

    def missed_episodes(self, analysis: Path) -> int:
        """How many scripted stretches of a poor belt fit have no episode of their kind over their middle."""
        found, truth = pd.read_csv(analysis / "episodes.csv"), self.truth
        stretches = (truth["belt_state"].ne(truth["belt_state"].shift()) | (truth["frame"] == 0)).cumsum()
        poor = truth[truth["belt_state"].notna() & (truth["belt_state"] != "mid_shoulder")]
        middles = (stretch.iloc[len(stretch) // 2] for _, stretch in poor.groupby(stretches))
        return sum(
            not (
                (found["recording"] == middle["recording"])
                & (found["episode"] == middle["belt_state"])
                & (found["first_frame"] <= middle["frame"])
                & (middle["frame"] <= found["last_frame"])
            ).any()
            for middle in middles
        )
