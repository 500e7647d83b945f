"""`study.yaml`: who is in each recording, how its camera was mounted, and where the seat was."""

from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, FiniteFloat, field_validator, model_validator

from incabin.io.documents import read_yaml, validated
from incabin.io.errors import UserError, some
from incabin.io.names import canonical
from incabin.posture.belt import Side

Vector = tuple[FiniteFloat, FiniteFloat, FiniteFloat]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class VehicleAxes(_Strict):
    """Directions in the upright colour camera's frame."""

    forward: Vector
    up: Vector

    @model_validator(mode="after")
    def _at_right_angles(self) -> Self:
        lengths = np.linalg.norm(self.forward) * np.linalg.norm(self.up)
        if not lengths or abs(np.dot(self.forward, self.up)) > 0.1 * lengths:
            raise ValueError("forward and up must be at right angles")
        return self

    def forward_inboard_up(self, side: Side) -> np.ndarray:
        """A row for each."""
        left = np.cross(self.up, self.forward)
        rows = np.array([np.cross(left, self.up), left if side == "right" else -left, self.up])
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)


class Setup(_Strict):
    """One recording. Points are in the upright colour camera's frame."""

    path: Path
    participant: str | None = None
    rotation: Literal[0, 90, 180, 270] = 0
    seat_side: Side | None = None
    seat_point_mm: Vector | None = None
    head_restraint_point_mm: Vector | None = None
    vehicle_axes: VehicleAxes | None = None

    @field_validator("rotation", "seat_side", mode="before")
    @classmethod
    def _as_typed(cls, value: object) -> object:
        return (int(value) if value.isdecimal() else canonical(value)) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _points_have_axes(self) -> Self:
        points = [point for point in (self.seat_point_mm, self.head_restraint_point_mm) if point]
        if points and not (self.vehicle_axes and self.seat_side):
            raise ValueError("a seat or head-restraint point needs seat_side and vehicle_axes too")
        if any(point[2] < 100 for point in points):
            raise ValueError("points are in millimetres, and z is their distance ahead of the camera")
        return self


class _StudyFile(_Strict):
    format_version: Literal[1] = 1
    recordings: list[Setup]


class Study:
    def __init__(self, path: Path) -> None:
        self.path = path
        listed = validated(read_yaml(path), _StudyFile, path).recordings
        self.setups = {(path.parent / setup.path).resolve(): setup for setup in listed}
        if len(self.setups) < len(listed):
            raise UserError(f"{path} lists one recording twice. Remove one entry.")

    def setup_of(self, recording: Path) -> Setup:
        if (setup := self.setups.get(recording.resolve())) is None:
            raise UserError(
                f"{self.path} does not list {recording}. Add it, with its path relative to the study file. "
                f"It lists {some(setup.path for setup in self.setups.values())}."
            )
        return setup
