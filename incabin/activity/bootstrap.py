"""How far the headline scores depend on who was tested: 95% intervals from resampling the drivers.

A resample only changes how often each driver counts. So each ranking is sorted once, and a resample's
curve is a weighted sum of the drivers' own cumulative counts.
"""

import numpy as np

from incabin.activity.scoring import Answers, headline_scores

RESAMPLES = 1000
_CHUNK = 50


def bootstrap_intervals(answers: Answers) -> dict[str, float]:
    tested = np.unique(answers.truth.subject)
    if len(tested) < 2:
        return {}
    draws = np.zeros((RESAMPLES, len(answers.truth.subjects)))
    draws[:, tested] = np.random.default_rng(0).multinomial(
        len(tested), [1 / len(tested)] * len(tested), RESAMPLES
    )
    distinct, repeats = np.unique(draws, axis=0, return_inverse=True)
    resampled = weighted_scores(answers, distinct)
    intervals: dict[str, float] = {}
    for name in headline_scores(answers):
        low, high = np.nanpercentile(resampled[name][repeats.ravel()], [2.5, 97.5])
        intervals |= {f"{name}_low": float(low), f"{name}_high": float(high)}
    return intervals


@np.errstate(invalid="ignore")
def weighted_scores(answers: Answers, weights: np.ndarray) -> dict[str, np.ndarray]:
    """The headline scores for each row of `weights`, (resample, driver); NaN where one is undefined."""
    auc_roc, ap_distracted = _areas(answers.distraction, answers.distracted, answers.truth.subject, weights)
    scores = {"auc_roc": auc_roc, "ap_distracted": ap_distracted}
    known = answers.where(answers.labels >= 0)
    subject = known.truth.subject

    def count(items: np.ndarray) -> np.ndarray:
        return weights @ np.bincount(subject[items], minlength=weights.shape[1])

    if len(present := np.unique(known.labels)):
        sizes = np.array([count(known.labels == label) for label in present])
        precisions = np.nan_to_num(
            [
                _areas(known.probabilities[:, label], known.labels == label, subject, weights)[1]
                for label in present
            ]
        )
        scores["accuracy"] = count(known.probabilities.argmax(axis=1) == known.labels) / sizes.sum(axis=0)
        scores["map_macro"] = precisions.sum(axis=0) / (sizes > 0).sum(axis=0)
        scores["map_weighted"] = (precisions * sizes).sum(axis=0) / sizes.sum(axis=0)
    return scores


def _areas(scores: np.ndarray, positive: np.ndarray, subject: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """AUC-ROC and average precision, (2, resample)."""
    thresholds, rank = np.unique(-scores, return_inverse=True)
    counts = np.zeros((2, len(thresholds), weights.shape[1]))
    np.add.at(counts, (positive.astype(int), rank, subject), 1)
    false_alarms, hits = counts.cumsum(axis=1)
    steps = counts[1].any(axis=1)  # Both areas grow only at thresholds that hold a positive.
    gained, called, outranked = (
        counts[1, steps],
        (hits + false_alarms)[steps],
        (false_alarms[-1] - false_alarms + counts[0] / 2)[steps],
    )
    areas = []
    for chunk in np.array_split(weights.T, max(1, len(weights) // _CHUNK), axis=1):
        gain = gained @ chunk / (hits[-1] @ chunk)
        precision = hits[steps] @ chunk / np.maximum(called @ chunk, 1)
        areas.append(
            [(gain * (outranked @ chunk)).sum(0) / (false_alarms[-1] @ chunk), (gain * precision).sum(0)]
        )
    return np.concatenate(areas, axis=1)
