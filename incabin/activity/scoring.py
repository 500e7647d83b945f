"""Scores for a model's decisions. A score that the data cannot define is left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torchmetrics.functional.classification import (
    binary_auroc,
    binary_average_precision,
    binary_precision_recall_curve,
)

from incabin.activity.protocols import Truth
from incabin.activity.spec import DISTRACTED, is_binary

HEADLINE = ("accuracy", "map_macro", "map_weighted", "auc_roc", "ap_distracted")


@dataclass(frozen=True)
class Answers:
    """Decisions set against the truth. The normal class is first in `classes`."""

    decisions: np.ndarray  # (decision, class)
    truth: Truth
    classes: Sequence[str]
    seen_activities: Sequence[str]

    def where(self, items: np.ndarray) -> Answers:
        return Answers(self.decisions, self.truth.where(items), self.classes, self.seen_activities)

    def decided(self) -> Answers:
        """Without the items for which the model had no source."""
        return self.where(~np.isnan(self.probabilities[:, 0]))

    def is_one_of(self, activities: Sequence[str]) -> np.ndarray:
        return np.isin(self.truth.activities, activities)[self.truth.activity]

    @cached_property
    def probabilities(self) -> np.ndarray:
        return self.decisions[self.truth.decision].astype(np.float64)

    @cached_property
    def distracted(self) -> np.ndarray:
        return ~self.is_one_of(self.classes[:1])

    @cached_property
    def unseen(self) -> np.ndarray:
        """A distraction whose kind is not given is neither seen nor unseen."""
        return ~self.is_one_of([*self.seen_activities, DISTRACTED])

    @cached_property
    def distraction(self) -> np.ndarray:
        return 1 - self.probabilities[:, 0]

    @cached_property
    def labels(self) -> np.ndarray:
        """Each item's class, or -1 if its activity was not seen in training."""
        if is_binary(self.classes):
            return self.distracted.astype(int)
        positions = [
            self.classes.index(name) if name in self.classes else -1 for name in self.truth.activities
        ]
        return np.array(positions)[self.truth.activity]


def class_scores(answers: Answers) -> dict[str, float]:
    """Over the items of the classes that were seen in training."""
    known = answers.where(answers.labels >= 0)
    present, counts = np.unique(known.labels, return_counts=True)
    if len(present) < 2:
        return {}
    precisions = [
        float(binary_average_precision(*tensors(known.probabilities[:, label], known.labels == label)))
        for label in present
    ]
    return {
        "accuracy": float(np.mean(known.probabilities.argmax(axis=1) == known.labels)),
        "map_macro": float(np.mean(precisions)),
        "map_weighted": float(np.average(precisions, weights=counts)),
    } | {
        f"ap_class_{answers.classes[label]}": value for label, value in zip(present, precisions, strict=True)
    }


def detection_scores(answers: Answers) -> dict[str, float]:
    """Normal driving against everything else, unseen activities included."""
    if answers.distracted.all() or not answers.distracted.any():
        return {}
    ranking = tensors(answers.distraction, answers.distracted)
    return {
        "auc_roc": float(binary_auroc(*ranking)),
        "ap_distracted": float(binary_average_precision(*ranking)),
    }


def headline_scores(answers: Answers) -> dict[str, float]:
    scores = class_scores(answers) | detection_scores(answers)
    return {name: scores[name] for name in HEADLINE if name in scores}


def continuous_scores(answers: Answers) -> dict[str, float]:
    """The headline scores; then each class, seen and unseen activities, and each driver apart."""
    scores = class_scores(answers) | detection_scores(answers)
    seen = answers.is_one_of(answers.seen_activities)
    for group, items in (("seen", seen), ("unseen", answers.unseen)) if answers.seen_activities else ():
        scores |= suffixed(detection_scores(answers.where(items | ~answers.distracted)), group)
    for code, subject in enumerate(answers.truth.subjects):
        scores |= suffixed(headline_scores(answers.where(answers.truth.subject == code)), f"driver_{subject}")
    return scores


def published_scores(answers: Answers) -> dict[str, float]:
    """The released code's areas: trapezoids, with normal driving as detection's positive class."""
    scores = {}
    if detection := detection_scores(answers):
        scores["published_auc_roc"] = detection["auc_roc"]
        scores["published_map_detection"] = _trapezoid_area(answers.probabilities[:, 0], ~answers.distracted)
    known = answers.where(answers.labels >= 0)
    present, counts = np.unique(known.labels, return_counts=True)
    if len(present) > 1:
        areas = [_trapezoid_area(known.probabilities[:, label], known.labels == label) for label in present]
        scores["published_map_classes"] = float(np.average(areas, weights=counts))
    return scores


def _trapezoid_area(scores: np.ndarray, positive: np.ndarray) -> float:
    precision, recall, _ = binary_precision_recall_curve(*tensors(scores, positive))
    return float(-torch.trapezoid(precision.double(), recall.double()))


def tensors(scores: np.ndarray, positive: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.from_numpy(scores.clip(0, 1)), torch.from_numpy(positive).long()


def suffixed(scores: dict[str, float], suffix: str) -> dict[str, float]:
    return {f"{name}_{suffix}": value for name, value in scores.items()}
