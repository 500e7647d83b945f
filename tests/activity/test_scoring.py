"""Scores against scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import (
    accuracy_score,
    auc,
    average_precision_score,
    precision_recall_curve,
    roc_auc_score,
)

from incabin.activity.bootstrap import bootstrap_intervals, weighted_scores
from incabin.activity.protocols import Truth
from incabin.activity.scoring import HEADLINE, Answers, headline_scores, published_scores
from incabin.synthetic.activities import SEEN
from tests.support import activity, metrics

CLASSES = list(SEEN)


def plausible_probabilities(activities, rng):
    logits = rng.normal(size=(len(activities), len(CLASSES))) + 1.5 * (
        np.asarray(activities)[:, None] == CLASSES
    )
    return (np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)).round(4)


def reference(probabilities, activities):
    seen, distracted = np.isin(activities, CLASSES), activities != CLASSES[0]
    one_hot = activities[seen][:, None] == CLASSES
    return {
        "accuracy": accuracy_score(one_hot.argmax(axis=1), probabilities[seen].argmax(axis=1)),
        "map_macro": average_precision_score(one_hot, probabilities[seen]),
        "map_weighted": average_precision_score(one_hot, probabilities[seen], average="weighted"),
        "auc_roc": roc_auc_score(distracted, -probabilities[:, 0]),
        "ap_distracted": average_precision_score(distracted, -probabilities[:, 0]),
    }


@pytest.fixture
def answers():
    rng = np.random.default_rng(0)
    names = [*CLASSES, "reading"]
    codes = np.maximum(0, rng.integers(-9, len(names), 3000))
    truth = Truth(np.arange(3000), codes, rng.integers(0, 4, 3000), names, list("abcd"))
    return Answers(plausible_probabilities(np.array(names)[codes], rng), truth, CLASSES, CLASSES)


def activities_of(answers):
    return np.array(answers.truth.activities)[answers.truth.activity]


def test_headline_scores(answers):
    assert headline_scores(answers) == pytest.approx(
        reference(answers.decisions, activities_of(answers)), abs=1e-5
    )


def test_published_areas_are_trapezoids_with_normal_driving_positive(answers):
    def area(positive, scores):
        precision, recall, _ = precision_recall_curve(positive, scores)
        return auc(recall, precision)

    names = activities_of(answers)
    seen = np.isin(names, CLASSES)
    areas = [area(names[seen] == name, answers.decisions[seen, i]) for i, name in enumerate(CLASSES)]
    scores = published_scores(answers)
    assert scores["published_map_detection"] == pytest.approx(
        area(names == CLASSES[0], answers.decisions[:, 0]), abs=1e-5
    )
    assert scores["published_map_classes"] == pytest.approx(
        np.average(areas, weights=[(names == n).sum() for n in CLASSES]), abs=1e-5
    )


def test_a_resample_scores_as_its_drivers_repeated(answers):
    counts = np.array([2, 0, 1, 3])
    items = np.repeat(np.arange(3000), counts[answers.truth.subject])
    scores = {name: values[0] for name, values in weighted_scores(answers, counts[None]).items()}
    assert scores == pytest.approx(reference(answers.decisions[items], activities_of(answers)[items]))
    intervals, centre = bootstrap_intervals(answers), headline_scores(answers)
    assert all(intervals[f"{name}_low"] < centre[name] < intervals[f"{name}_high"] for name in HEADLINE)


def test_score_equals_scikit_learn_on_dads_labels(real, tmp_path):
    labels = pd.read_csv(real / "dad_labels/fine_grained.csv")
    frames = labels.loc[labels.index.repeat(labels.END - labels.START + 1)].reset_index(drop=True)
    frames["frame"] = frames.groupby(["VAL", "REC"]).cumcount()
    names = frames.STATE.str.strip().to_numpy(str)
    decisions = plausible_probabilities(names[::8], np.random.default_rng(0))
    table = frames[::8].rename(columns={"VAL": "subject", "REC": "recording"})[
        ["subject", "recording", "frame"]
    ]
    table[[f"p_{name}" for name in CLASSES]] = decisions
    table.to_csv("predictions.csv", index=False)
    held = decisions.repeat(8, axis=0)

    assert (
        activity(
            "score", "predictions.csv", "--labels", real / "dad_labels/fine_grained.csv", "--out", "fine"
        )
        == 0
    )
    fine, expected = metrics(tmp_path / "fine"), reference(held, names)
    assert {name: fine[name] for name in HEADLINE} == pytest.approx(expected, abs=1e-5)
    for key, chosen in {
        "auc_roc_seen": np.isin(names, CLASSES),
        "auc_roc_unseen": ~np.isin(names, CLASSES[1:]),
        "auc_roc_driver_val03": (frames.VAL == "val03").to_numpy(),
    }.items():
        assert fine[key] == pytest.approx(
            roc_auc_score(names[chosen] != CLASSES[0], -held[chosen, 0]), abs=1e-5
        )

    assert (
        activity("score", "predictions.csv", "--labels", real / "dad_labels/LABEL.csv", "--out", "coarse")
        == 0
    )
    assert metrics(tmp_path / "coarse")["auc_roc"] == pytest.approx(expected["auc_roc"], abs=1e-5)
    assert "map_macro" not in metrics(tmp_path / "coarse")


PREDICTIONS = "subject,recording,frame,p_drinking,p_normal_driving\na,r,0,0.1,0.9\na,r,2,0.8,0.2\n"


@pytest.mark.parametrize(
    "text", [PREDICTIONS, "My model\n" + PREDICTIONS.upper().replace(",", ";").replace(".", ",")]
)
def test_a_prediction_holds_until_the_next(tmp_path, text):
    (tmp_path / "labels.csv").write_text("a,r,0,0,N\na,r,1,3,drinking\n")
    (tmp_path / "p.csv").write_text(text)
    assert activity("score", "p.csv", "--labels", "labels.csv", "--out", ".") == 0
    assert metrics(tmp_path)["accuracy"] == 0.75


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PREDICTIONS.replace("0.8", "80"), "line 3: give each class a probability"),
        (PREDICTIONS.replace("r,2", "r,0"), "frame 0 of a/r comes twice"),
        (PREDICTIONS.replace("p_normal_driving", "p_safe"), "needs a column p_normal_driving"),
        (PREDICTIONS.replace("a,r", "b,r"), "share no recording"),
    ],
)
def test_bad_predictions_are_refused(tmp_path, capsys, text, cause):
    (tmp_path / "labels.csv").write_text("a,r,0,0,N\na,r,1,3,drinking\n")
    (tmp_path / "p.csv").write_text(text)
    assert activity("score", "p.csv", "--labels", "labels.csv", "--out", "out") == 1
    assert cause in capsys.readouterr().err
