"""The paper's scores: the belt's IoU, keypoint similarity, and errors in 3D and in the measurements."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from incabin.posture.camera import DepthImage
from incabin.posture.coco_scores import coco_scores
from incabin.posture.columns import MEASUREMENTS, POINT_COLUMNS, Row
from incabin.posture.labels import LabelledImage
from incabin.posture.measurements import measure
from incabin.posture.sighting import Sighting
from incabin.posture.skeleton import FALLOFFS, KEYPOINTS, SAFETY
from incabin.posture.study import Setup

HEADLINE = ("belt_iou", "keypoint_ap", "mks", "occupancy_accuracy", "error_3d_mm")


class Findings(NamedTuple):
    """All that a model reports for one image."""

    people: list[Sighting]
    """The occupant comes first."""
    decides_occupancy: bool


@dataclass(frozen=True)
class Comparison:
    """One image's findings against its labels, without the masks."""

    labels: LabelledImage
    findings: Findings
    belt_pixels: int | None = None
    belt_overlap: int = 0
    belt_union: int = 0
    measured: Row = field(default_factory=dict)
    measured_from_labels: Row = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        findings: Findings,
        labels: LabelledImage,
        depth: DepthImage | None = None,
        setup: Setup | None = None,
    ) -> Self:
        light = findings._replace(people=[person._replace(belt=None) for person in findings.people])
        if not findings.people:
            return cls(labels, light)
        seen, overlap, union, rows = findings.people[0], 0, 0, []
        if seen.belt is not None and (belt := labels.belt_mask(*seen.belt.shape)) is not None:
            overlap, union = int((seen.belt & belt).sum()), int((seen.belt | belt).sum())
        if depth is not None and setup is not None and labels.people:
            truth = Sighting.of_labels(labels, depth.size)
            rows = [measure(each, depth, setup) for each in (_completed(seen, truth), truth)]
        return cls(labels, light, None if seen.belt is None else int(seen.belt.sum()), overlap, union, *rows)

    @property
    def occupied(self) -> bool:
        return any(person.occupied for person in self.findings.people)

    @property
    def judged(self) -> np.ndarray:
        """The occupant's keypoints that have both a label and an answer."""
        if not self.findings.people:
            return np.zeros(len(KEYPOINTS), bool)
        return (self.labels.keypoints[:, 2] > 0) & ~np.isnan(self.findings.people[0].scores)

    @property
    def similarities(self) -> np.ndarray:
        """The paper's KS for each keypoint."""
        if not self.judged.any():
            return np.full(len(KEYPOINTS), np.nan)
        squared = ((self.findings.people[0].pixels - self.labels.keypoints[:, :2]) ** 2).sum(axis=1)
        return np.where(
            self.judged, np.exp(-squared / (2 * max(self.labels.people[0].area, 1) * FALLOFFS**2)), np.nan
        )

    def errors(self, columns: tuple[str, ...]) -> np.ndarray:
        ours, theirs = (
            np.array([row.get(name, np.nan) for name in columns], float)
            for row in (self.measured, self.measured_from_labels)
        )
        return np.abs(ours - theirs)

    @property
    def point_errors_mm(self) -> np.ndarray:
        """(keypoint, axis), for the keypoints that are labelled as visible."""
        visible = self.judged & (self.labels.keypoints[:, 2] == 2)
        return np.where(visible[:, None], self.errors(POINT_COLUMNS).reshape(-1, 3), np.nan)


def _completed(seen: Sighting, truth: Sighting) -> Sighting:
    """What a model does not look for comes from the labels, so that the errors are that model's alone."""
    if np.isnan(seen.scores).all():
        return truth._replace(belt=seen.belt)
    # Unsure answers count too, or a model would score well by being sure of few.
    answered = ~np.isnan(seen.scores)
    return seen._replace(occupied=True, found=answered, belt=truth.belt if seen.belt is None else seen.belt)


def posture_scores(comparisons: list[Comparison]) -> dict[str, float]:
    """A score that the labels cannot define is left out."""
    scores = {}
    if union := sum(each.belt_union for each in comparisons):
        scores["belt_iou"] = sum(each.belt_overlap for each in comparisons) / union
    if agreements := [
        each.occupied == each.labels.occupied
        for each in comparisons
        if each.findings.decides_occupancy and each.labels.occupied is not None
    ]:
        scores["occupancy_accuracy"] = float(np.mean(agreements))
    similarities = np.array([each.similarities for each in comparisons])
    scores |= _mean("mks", similarities)
    for name, column in zip(KEYPOINTS, similarities.T, strict=True):
        scores |= _mean(f"mks_{name}", column, count=f"mks_{name}_count")
    if any(person.posed for each in comparisons for person in each.labels.people) and any(
        each.findings.decides_occupancy or each.judged.any() for each in comparisons
    ):
        scores |= coco_scores([(each.labels, each.findings.people) for each in comparisons])
    return scores | _errors_mm(comparisons)


def _errors_mm(comparisons: list[Comparison]) -> dict[str, float]:
    along_axes = np.array([each.point_errors_mm for each in comparisons])
    distances = np.linalg.norm(along_axes, axis=-1)
    scores = _mean("error_3d_mm", distances[:, SAFETY])
    for index, name in enumerate(KEYPOINTS):
        scores |= _mean(f"error_3d_{name}_mm", distances[:, index], count=f"error_3d_{name}_count")
        for axis, errors in zip("xyz", along_axes[:, index].T, strict=True):
            scores |= _mean(f"error_{axis}_{name}_mm", errors)
    measurement_errors = np.array([each.errors(MEASUREMENTS) for each in comparisons])
    for name, errors in zip(MEASUREMENTS, measurement_errors.T, strict=True):
        scores |= _mean(f"error_{name}", errors, count=f"error_{name.rpartition('_')[0]}_count")
    states = [
        each.measured.get("belt_state") == each.measured_from_labels["belt_state"]
        for each in comparisons
        if "belt_state" in each.measured_from_labels
    ]
    return scores | _mean("belt_state_accuracy", np.array(states, float))


def _mean(name: str, values: np.ndarray, count: str | None = None) -> dict[str, float]:
    known = values[~np.isnan(values)]
    return {name: float(known.mean()), **({count: float(len(known))} if count else {})} if len(known) else {}
