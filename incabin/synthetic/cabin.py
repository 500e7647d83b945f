"""The cabin around the occupant, and the colours of everything in it."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from incabin.synthetic.body import Body, Person, Pose
from incabin.synthetic.shapes import WORLD, Capsule, Frame, Material, blob, limb, rotation

WHEEL = Frame(np.array([[0.4, 0, 0.33]]), rotation(0, 22, 0))
WHEEL_RADIUS_M = 0.18
CAMOUFLAGED_SHARE = 0.4
"""The share of people whose top is nearly the belt's colour."""


@dataclass(frozen=True)
class Appearance:
    colours: np.ndarray  # (material, 3), from 0 to 1
    infrared: np.ndarray  # (material,)
    weave: np.ndarray  # (3, 4): the waves that pattern the top, each as amplitude, two frequencies and phase

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Appearance:
        def grey(low: float, high: float) -> np.ndarray:
            return rng.uniform(low, high) * rng.uniform(0.88, 1.12, 3)

        colours = rng.uniform(0.06, 0.8, (len(Material), 3))
        belt = grey(0.07, 0.4)
        camouflaged = rng.random() < CAMOUFLAGED_SHARE
        top = belt * rng.choice([0.8, 1.25]) if camouflaged else colours[Material.TRUNK].copy()
        for materials, colour in (
            ([Material.BELT, Material.STOWED_BELT], belt),
            ([Material.TRUNK, Material.UPPER_ARM, Material.SLEEVE], top),
            ([Material.SKIN], rng.uniform(0.3, 0.95) * np.array([1, 0.76, 0.62])),
            ([Material.STRANGER_SKIN], rng.uniform(0.3, 0.95) * np.array([1, 0.76, 0.62])),
            ([Material.HAIR], rng.uniform(0.05, 0.55) * np.array([1, 0.75, 0.5])),
            ([Material.SEAT], grey(0.1, 0.55)),
            ([Material.TRIM], grey(0.15, 0.45)),
            ([Material.TROUSERS], grey(0.08, 0.4)),
            ([Material.OUTSIDE], [0.8, 0.88, 0.95]),
            ([Material.EYE], [0.9] * 3),
            ([Material.PUPIL], [0.05] * 3),
        ):
            colours[materials] = colour
        colours[Material.LIPS] = colours[Material.SKIN] * [0.8, 0.5, 0.55]
        # Dyes that look different are often alike in near infrared, and skin is bright in it.
        infrared = 0.5 * colours[:, 0] + rng.uniform(0.1, 0.3)
        infrared[[Material.SKIN, Material.PUPIL, Material.OUTSIDE]] = rng.uniform(0.6, 0.85), 0.05, 0.1
        weave = rng.uniform([-0.12, -110, -110, 0], [0.18, 110, 110, 7], (3, 4))
        weave[:, 0] = np.maximum(weave[:, 0], 0.02)
        return cls(colours.astype(np.float32), infrared.astype(np.float32), weave.astype(np.float32))


@dataclass(frozen=True)
class Cabin:
    person: Person
    outboard: int
    driver: bool

    @property
    def _seat_back(self) -> Frame:
        return Frame(WORLD.origin, rotation(0, -self.person.recline_deg, 0))

    @property
    def _restraint_height(self) -> float:
        return 0.66 + 0.3 * (self.person.scale - 1)

    @property
    def seat_point(self) -> np.ndarray:
        """On the seat back's front, on its centre line."""
        return self._seat_back.at([-0.11, 0, 0.42])[0]

    @property
    def head_restraint_point(self) -> np.ndarray:
        return self._seat_back.at([-0.06, 0, self._restraint_height])[0]

    def capsules(self) -> list[Capsule]:
        out = self.outboard
        parts = [
            blob(self._seat_back, [-0.17, 0, 0.22], [0.06, 0.26, 0.1], Material.SEAT, 0.23),
            blob(
                self._seat_back, [-0.11, 0, self._restraint_height], [0.05, 0.12, 0.06], Material.SEAT, 0.035
            ),
            blob(WORLD, [0.1, 0, -0.13], [0.36, 0.29, 0.07], Material.SEAT),
            blob(WORLD, [0.2, 0, -0.45], [3, 3, 0.1], Material.TRIM),  # floor
            blob(WORLD, [-0.6, -out * 0.3, 1.1], [1.3, 1.2, 0.05], Material.TRIM),  # roof
            blob(WORLD, [0, out * 0.45, -0.05], [2, 0.06, 0.15], Material.TRIM, 0.3),  # door
            limb(
                [-0.42, out * 0.39, -0.3], [-0.46, out * 0.35, 1.1], [0.06, 0.07, 0.05], Material.TRIM
            ),  # pillar
            blob(WORLD, [-1.25, -out * 0.35, 0.1], [0.1, 1.1, 0.15], Material.SEAT, 0.4),  # rear bench
            limb([-0.2, -out * 0.38, -0.03], [0.6, -out * 0.38, 0.05], 0.09, Material.TRIM),  # console
        ]
        if self.driver:
            angles = np.linspace(0, 2 * np.pi, 13)
            rim = WHEEL.at(WHEEL_RADIUS_M * np.stack([0 * angles, np.sin(angles), np.cos(angles)], axis=1))
            parts += [limb(start, end, 0.016, Material.TRIM) for start, end in pairwise(rim)]
            parts += [
                limb(WHEEL.origin, WHEEL.at([0.25, 0, 0]), 0.05, Material.TRIM),
                limb([0.68, -1, 0.25], [0.68, 0.5, 0.25], 0.14, Material.TRIM),  # fascia
            ]
        return parts

    def rear_passenger(self, person: Person, pose: Pose) -> list[Capsule]:
        offset = np.array([-0.9, -self.outboard * 0.3, 0.03])
        moved = Pose(pose.trunk / 3, pose.head, *(place + offset for place in pose[2:]))
        skin = (Material.SKIN, Material.LIPS)
        return [
            replace(
                capsule, material=Material.STRANGER_SKIN if capsule.material in skin else Material.STRANGER
            )
            for capsule in Body(person, moved).capsules
        ]
