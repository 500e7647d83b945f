"""How people and daylight move: held gestures, joined smoothly, with seeded restlessness on top."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from incabin.synthetic.body import LEFT, RIGHT, Person, Pose, trunk_and_head
from incabin.synthetic.sensors import Light
from incabin.synthetic.shapes import WORLD, unit

Vector = tuple[float, float, float]
Hand = tuple[Literal["cabin", "torso", "head"], Vector]
"""A wrist's place, and the frame that it moves with. For the right hand it is mirrored."""

ON_LAP: Hand = "cabin", (0.2, 0.13, 0.14)
TRANSITION_S = 0.35


@dataclass(frozen=True)
class Gesture:
    left: Hand = ON_LAP
    right: Hand = ON_LAP
    trunk: Vector = (0, 0, 0)
    head: Vector = (0, 0, 0)
    slouch_m: float = 0
    head_hz: float = 0.12
    prop: tuple[int, Vector] | None = None
    """The hand that holds something, and that thing's radii."""


def wander(
    rng: np.random.Generator, times_s: np.ndarray, hertz: float, amplitude: np.ndarray | list[float]
) -> np.ndarray:
    """Smooth noise, (time, len(amplitude)). Its rate changes how fast it moves, and not where it goes."""
    rates, phases = rng.uniform([0.6, 0], [1.4, 1], (3, len(amplitude), 2)).transpose(2, 0, 1)
    return np.sin(2 * np.pi * (hertz * rates * times_s[:, None, None] + phases)).mean(axis=1) * amplitude


def perform(person: Person, gesture: Gesture, times_s: np.ndarray, rng: np.random.Generator) -> Pose:
    def around(centre: Vector, spread: list[float], hertz: float, sway: list[float]) -> np.ndarray:
        return centre + rng.uniform(-1, 1, 3) * spread + wander(rng, times_s, hertz, sway)

    trunk = around(gesture.trunk, [2, 1, 3], 0.2, [4, 2, 4]) + np.array([0, 2, 0])
    head = around(gesture.head, [3, 4, 5], gesture.head_hz, [8, 16, 45])
    pelvis = around((gesture.slouch_m, 0, 0), [0.01, 0.015, 0], 0.05, [0.005, 0.01, 0])
    torso, skull = trunk_and_head(person, trunk, head, pelvis)
    frames = {"cabin": WORLD, "torso": torso, "head": skull}
    left, right = (
        frames[anchor].at(
            around(place, [0.02] * 3, 0.4, [0.025] * 3) * [1, side, person.scale if anchor == "torso" else 1]
        )
        for side, (anchor, place) in ((LEFT, gesture.left), (RIGHT, gesture.right))
    )
    return Pose(trunk, head, pelvis, left, right)


def joined(poses: list[Pose], frame_rate: float) -> Pose:
    """One gesture after another, each easing out of where the one before it ended."""
    eased = [np.stack(poses[0])]
    for pose in map(np.stack, poses[1:]):
        remaining = np.clip(1 - np.arange(1, pose.shape[1] + 1) / (TRANSITION_S * frame_rate), 0, 1)[:, None]
        eased.append(pose + remaining**2 * (3 - 2 * remaining) * (eased[-1][:, -1:] - pose))
    return Pose(*np.concatenate(eased, axis=1))


def daylight(rng: np.random.Generator, times_s: np.ndarray) -> Light:
    shadow = wander(rng, times_s, 0.3, [1.2, 14, 14, 20])
    shadow[:, 0] = np.clip(shadow[:, 0] + 0.25, 0, 0.9)
    return Light(
        direction=unit(wander(rng, times_s, 0.15, [1.6, 0.8, 0]) + np.array([0, -0.5, -0.7])),
        strength=np.exp(wander(rng, times_s, 0.25, [1.1])[:, 0] - 0.2),
        tint=1 + wander(rng, times_s, 0.1, [0.15, 0.05, 0.15]),
        shadow=shadow,
    )
