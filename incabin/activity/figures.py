"""The activity paper's figures, as PNG."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from torchmetrics.functional.classification import binary_precision_recall_curve, binary_roc

from incabin.activity.clips import ClipReader, ClipTable
from incabin.activity.scoring import Answers, tensors
from incabin.io.files import write_bytes
from incabin.reports.figures import BLUE, INK, ORANGE, as_png, styled_figure


def spoken(name: str) -> str:
    return name.replace("_", " ")


def class_distribution(frame_counts: Mapping[str, Mapping[str, int]], *, synthetic: bool) -> bytes:
    """Fig. 4: the frames of each activity, for each split."""
    names = list(dict.fromkeys(name for counts in frame_counts.values() for name in counts))
    with styled_figure(2 + 3 * len(frame_counts), 1.2 + 0.3 * len(names), synthetic=synthetic) as figure:
        panels = figure.subplots(1, len(frame_counts), sharey=True, squeeze=False)[0]
        for axes, (split, counts) in zip(panels, frame_counts.items(), strict=True):
            shares = 100 * np.array([counts.get(name, 0) for name in names]) / sum(counts.values())
            axes.bar_label(axes.barh([*map(spoken, names)], shares, color=BLUE), fmt="%.1f", padding=2)
            axes.set(
                title=f"{split}: {sum(counts.values()):,} frames",
                xlabel="% of frames",
                xlim=(0, 1.2 * shares.max()),
            )
        panels[0].invert_yaxis()
        return as_png(figure)


def score_figures(answers: Answers, *, synthetic: bool) -> dict[str, bytes]:
    return {"confusion": _confusion(answers, synthetic), "curves": _curves(answers, synthetic)}


def _confusion(answers: Answers, synthetic: bool) -> bytes:
    """Fig. 6. The last row holds the activities that training never saw."""
    names = [*map(spoken, answers.classes)]
    counts = np.zeros((len(names) + 1, len(names)))
    np.add.at(counts, (answers.labels, answers.probabilities.argmax(axis=1)), 1)
    rows = np.flatnonzero(counts.sum(axis=1))
    shares = 100 * counts[rows] / counts[rows].sum(axis=1, keepdims=True)
    with styled_figure(3 + 0.42 * len(names), 2.2 + 0.38 * len(rows), synthetic=synthetic) as figure:
        axes = figure.subplots()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
        for (row, column), share in np.ndenumerate(shares):
            if share >= 0.5:
                axes.text(
                    column,
                    row,
                    f"{share:.0f}",
                    ha="center",
                    va="center",
                    color="white" if share > 55 else INK,
                )
        axes.set_xticks(range(len(names)), names, rotation=40, ha="right")
        axes.set_yticks(range(len(rows)), [[*names, "not seen in training"][row] for row in rows])
        axes.set(title="Predicted class, in % of each true class's frames")
        return as_png(figure)


def _curves(answers: Answers, synthetic: bool) -> bytes:
    with styled_figure(11.5, 3.5, synthetic=synthetic) as figure:
        roc, detection, by_class = figure.subplots(1, 3)
        if answers.distracted.any() and not answers.distracted.all():
            ranking = tensors(answers.distraction, answers.distracted)
            roc.plot(*binary_roc(*ranking)[:2], color=BLUE)
            precision, recall, _ = binary_precision_recall_curve(*ranking)
            detection.plot(recall, precision, color=BLUE)
        known = answers.where(answers.labels >= 0)
        for label in np.unique(known.labels):
            ranking = tensors(known.probabilities[:, label], known.labels == label)
            precision, recall, _ = binary_precision_recall_curve(*ranking)
            by_class.plot(recall, precision, linewidth=1, label=spoken(answers.classes[label]))
            by_class.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8)
        roc.set(title="Distraction: ROC", xlabel="false-positive rate", ylabel="true-positive rate")
        detection.set(title="Distraction: precision and recall", xlabel="recall", ylabel="precision")
        by_class.set(title="Each class: precision and recall", xlabel="recall", ylabel="precision")
        for axes in (roc, detection, by_class):
            axes.set(xlim=(-0.02, 1.02), ylim=(0, 1.02))
        return as_png(figure)


def sample_predictions(answers: Answers, reader: ClipReader, table: ClipTable, *, synthetic: bool) -> bytes:
    """Fig. 7: for each of a few activities the frame in the middle of its list, whether right or wrong."""
    truth = answers.truth
    codes = sorted(
        np.unique(truth.activity), key=lambda code: truth.activities[code] not in answers.seen_activities
    )[:10]
    items = [(frames := np.flatnonzero(truth.activity == code))[len(frames) // 2] for code in codes]
    clips = reader.read(table.take(truth.decision[items]))
    with styled_figure(1 + 1.3 * len(items), 1.2 + 1.2 * len(clips.frames), synthetic=synthetic) as figure:
        panels = figure.subplots(
            len(clips.frames), max(1, len(items)), squeeze=False, subplot_kw={"xticks": [], "yticks": []}
        )
        for row, (source, pool) in zip(panels, clips.frames.items(), strict=True):
            row[0].set_ylabel(source)
            for axes, newest in zip(row, clips.positions[:, -1], strict=False):
                picture = pool.numpy()[newest].transpose(1, 2, 0).squeeze()
                axes.imshow(picture / max(1, picture.max()), cmap="gray", vmin=0)
        for top, bottom, item in zip(panels[0], panels[-1], items, strict=False):
            guess = answers.probabilities[item].argmax()
            top.set_title(spoken(truth.activities[truth.activity[item]]), fontsize=7)
            verdict = f"{spoken(answers.classes[guess])}\n{answers.probabilities[item, guess]:.0%}"
            bottom.set_xlabel(verdict, fontsize=7, color=BLUE if guess == answers.labels[item] else ORANGE)
        return as_png(figure)


def mask_ratio_curves(scores: pd.DataFrame, *, synthetic: bool) -> bytes:
    """Fig. 5, from a table that has a row for each mask ratio."""
    with styled_figure(9, 3.4, synthetic=synthetic) as figure:
        titles = {"auc_roc": "Detection, AUC-ROC", "map_macro": "Classification, macro AP"}
        for axes, (metric, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
            for name in sorted(scores.filter(like=f"{metric}_lost_")):
                axes.plot(
                    100 * scores[name], marker="o", markersize=3, label=f"{name.rpartition('_')[2]} lost"
                )
            axes.set(title=title, xlabel="mask ratio in training", ylabel="%")
        figure.legend(
            *figure.axes[0].get_legend_handles_labels(), loc="outside right center", title="Sources"
        )
        return as_png(figure)


def write_figures(folder: Path, figures: Mapping[str, bytes]) -> None:
    for name, picture in figures.items():
        write_bytes(folder / "figures" / f"{name}.png", picture)
