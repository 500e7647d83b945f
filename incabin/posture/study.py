"""`study.yaml`: who is in each recording, how its camera was mounted, and where the seat was."""

from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    FiniteFloat,
    NonNegativeFloat,
    PositiveFloat,
    field_validator,
    model_validator,
)

from incabin.io.documents import read_yaml, validated, write_yaml
from incabin.io.errors import UserError, some
from incabin.io.names import canonical, composed

Side = Literal["left", "right"]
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

    def sae_j211(self) -> np.ndarray:
        """Rows for X forward, Y right and Z down."""
        return self.forward_inboard_up("left") * [[1], [1], [-1]]


class BeltRoutes(_Strict):
    """Where the routes part, at the sternum's height: 0 is the sternum and 1 the shoulder point."""

    neck: FiniteFloat = 0.27
    off_shoulder: FiniteFloat = 1.0
    under_arm: FiniteFloat = 1.45


class Thresholds(_Strict):
    """Of the episodes. These limits are ours, and no standard's; null turns one off."""

    torso_forward_mm: PositiveFloat | None = 350
    torso_sideways_mm: PositiveFloat | None = 100
    head_forward_mm: PositiveFloat | None = 350
    head_sideways_mm: PositiveFloat | None = 150
    head_to_fascia_mm: PositiveFloat | None = 200
    least_duration_s: NonNegativeFloat = 1
    longest_break_s: NonNegativeFloat = 0.7
    manoeuvre_m_s2: PositiveFloat = 1.5


class Setup(_Strict):
    """One recording. Points are in the upright colour camera's frame."""

    path: Path
    participant: str | None = None
    rotation: Literal[0, 90, 180, 270] = 0
    seat_side: Side | None = None
    seat_point_mm: Vector | None = None
    head_restraint_point_mm: Vector | None = None
    vehicle_axes: VehicleAxes | None = None
    fascia_forward_mm: PositiveFloat | None = None
    belt_routes: BeltRoutes = BeltRoutes()
    thresholds: Thresholds = Thresholds()
    acceleration: Path | None = None
    acceleration_offset_s: FiniteFloat = 0
    covariates: dict[str, bool | int | FiniteFloat | str | None] = {}

    @field_validator("path", "acceleration", mode="before")
    @classmethod
    def _from_any_system(cls, value: object) -> object:
        return str(value).replace("\\", "/") if isinstance(value, str) else value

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
        if self.fascia_forward_mm and not self.seat_point_mm:
            raise ValueError("fascia_forward_mm is counted from the seat point, so it needs seat_point_mm")
        return self

    def of_measuring(self) -> dict[str, object]:
        """What `frames.csv` depends on. The rest concerns only the report."""
        return self.model_dump(exclude=set(OF_THE_REPORT) | {"path"})


OF_THE_REPORT = ("participant", "thresholds", "acceleration", "acceleration_offset_s", "covariates")


class _StudyFile(_Strict):
    format_version: Literal[1] = 1
    belt_routes: BeltRoutes = BeltRoutes()
    thresholds: Thresholds = Thresholds()
    recordings: list[Setup]


class Study:
    def __init__(self, path: Path, text: str | None = None) -> None:
        """`text` stands in for the file, to check a change before it is written."""
        self.path = path
        whole = validated(read_yaml(path, text=text), _StudyFile, path)
        self.setups = {(path.parent / s.path).resolve(): self._inherited(s, whole) for s in whole.recordings}
        if len(self.setups) < len(whole.recordings):
            raise UserError(f"{path} lists one recording twice. Remove one entry.")
        spellings: dict[str, str] = {}
        for name in filter(None, (setup.participant for setup in whole.recordings)):
            if (first := spellings.setdefault(canonical(name), name)) != name:
                raise UserError(
                    f"{path} has the participants {first} and {name}. Spell them alike, or further apart."
                )

    def _inherited(self, setup: Setup, whole: _StudyFile) -> Setup:
        """A recording's own limits win over the study's, one by one."""
        limits = {
            name: getattr(whole, name).model_copy(update=getattr(setup, name).model_dump(exclude_unset=True))
            for name in ("belt_routes", "thresholds")
        }
        acceleration = setup.acceleration and (self.path.parent / setup.acceleration).resolve()
        return setup.model_copy(update=limits | {"acceleration": acceleration})

    def setup_of(self, recording: Path) -> Setup:
        by_name = {composed(path): setup for path, setup in self.setups.items()}
        if (setup := by_name.get(composed(recording.resolve()))) is None:
            raise UserError(
                f"{self.path} does not list {recording}. Add it, with its path relative to the study file. "
                f"It lists {some(setup.path for setup in self.setups.values())}."
            )
        return setup


def write_study(path: Path, setups: list[Setup]) -> None:
    entries = [setup.model_dump(mode="json", exclude_defaults=True) for setup in setups]
    write_yaml(path, {"format_version": 1, "recordings": entries})
