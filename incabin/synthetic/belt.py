"""A three-point belt. Taut webbing lies where a plane cuts the body, so it is a band in the torso's plane."""

from dataclasses import dataclass

import numpy as np

from incabin.synthetic.body import Body
from incabin.synthetic.shapes import Capsule, Material, limb

WIDTH_M = 0.047
STATES = ("neck", "mid_shoulder", "off_shoulder", "under_arm", "lap_only", "none")
CROSSINGS = {
    "neck": (0.2, 0.38),
    "mid_shoulder": (0.48, 0.9),
    "off_shoulder": (1.1, 1.3),
    "under_arm": (1.7, 2.1),
}
"""Where each route's centre line is at the sternum's height: 0 is the sternum, 1 the shoulder landmark."""


@dataclass(frozen=True)
class Belt:
    body: Body
    outboard: int
    state: str
    crossing: float

    @property
    def over_torso(self) -> bool:
        return self.state in CROSSINGS

    @property
    def slope(self) -> float:
        """Metres outboard for each metre up the torso."""
        return (self.crossing + 1) * self.body.person.half_width / self.body.person.sternum_height

    def centre(self, up: np.ndarray | float) -> np.ndarray | float:
        """How far left of the torso's midline the shoulder belt is. It rises from the inboard hip."""
        return self.outboard * (self.slope * up - self.body.person.half_width)

    @property
    def half_span(self) -> float:
        """Half the width of a level cut through the shoulder belt."""
        return WIDTH_M / 2 * float(np.hypot(1, self.slope))

    @property
    def carriers(self) -> list[Material]:
        return [Material.TRUNK, Material.UPPER_ARM] if self.state == "off_shoulder" else [Material.TRUNK]

    def covers(self, materials: np.ndarray, left: np.ndarray, up: np.ndarray) -> np.ndarray:
        """Which pixels are webbing, given their place in the torso's plane."""
        person = self.body.person
        sag = 0.025 * (left / person.half_width) ** 2
        lap = (np.abs(up - 0.105 * person.scale + sag) < WIDTH_M / 2) & (materials == Material.TRUNK)
        shoulder = (np.abs(left - self.centre(up)) < self.half_span) & np.isin(materials, self.carriers)
        if self.state == "under_arm":
            shoulder &= up < 0.37 * person.scale
        return (lap & (self.state != "none")) | (shoulder & self.over_torso)

    def free_span(self) -> Capsule:
        """From the pillar to the shoulder, or else hanging down the pillar."""
        anchor, section = np.array([-0.36, self.outboard * 0.31, 0.66]), [0.002, WIDTH_M / 2, 0.005]
        if not self.over_torso or self.state == "under_arm":
            return limb(anchor, anchor + np.array([0.05, 0, -0.7]), section, Material.STOWED_BELT)
        up = (0.48 if self.state == "off_shoulder" else 0.505) * self.body.person.scale
        return limb(self.body.torso.at([0.01, float(self.centre(up)), up]), anchor, section, Material.BELT)

    def centre_line(self, lowest: float) -> np.ndarray:
        """Points on the body under the shoulder belt's middle, from the sternum's height down to `lowest`."""
        person = self.body.person
        up = np.linspace(
            0.37 * person.scale if self.state == "under_arm" else person.sternum_height, lowest, 60
        )
        carriers = [capsule for capsule in self.body.capsules if capsule.material in self.carriers]
        (points,) = self.body.front(carriers, np.stack([self.centre(up), up], axis=-1)[None])
        return points[~np.isnan(points[:, 0])]
