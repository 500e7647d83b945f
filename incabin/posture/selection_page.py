"""The page of a selection: the paper's Figs. 21-24."""

from pathlib import Path

import numpy as np

from incabin.io.provenance import is_synthetic
from incabin.posture.clustering import EXPLAINED_VARIANCE
from incabin.posture.selection import Selection
from incabin.posture.splits import SPLITS
from incabin.reports.figures import BLUE, GREY, as_png, styled_figure
from incabin.reports.pages import write_page


def write_selection_page(out: Path, selection: Selection) -> None:
    people, synthetic = selection.people, is_synthetic(out)
    with styled_figure(9, 7.5, synthetic=synthetic) as figure:
        axes = figure.subplot_mosaic([["frames", "frames"], ["spectrum", "variance"], ["cost", "sizes"]])
        axes["frames"].bar(list(people), [person.frames for person in people.values()], color=BLUE)
        for name, (_, clustering) in people.items():
            ranks = np.arange(1, len(clustering.variance_shares) + 1)
            axes["spectrum"].plot(ranks, clustering.variance_shares, linewidth=1)
            axes["variance"].plot(ranks, clustering.variance_shares.cumsum(), linewidth=1, label=f" {name}")
            axes["cost"].plot(list(clustering.costs), list(clustering.costs.values()), ".-", linewidth=1)
            sizes = np.sort(np.bincount(clustering.clusters))[::-1]
            axes["sizes"].plot(np.arange(1, len(sizes) + 1), sizes, linewidth=1)
        axes["variance"].axhline(EXPLAINED_VARIANCE, color=GREY, linestyle=":")
        axes["variance"].legend(ncols=3, fontsize=7, loc="lower right")
        axes["frames"].set(title="Frames of each person")
        axes["spectrum"].set(title="Variance of each component", xlabel="component", yscale="log")
        # A log axis writes its numbers as maths, which the style leaves unparsed.
        axes["spectrum"].yaxis.set_major_formatter("{x:g}")
        axes["spectrum"].yaxis.set_minor_formatter("")
        axes["variance"].set(title="Variance explained", xlabel="components", ylim=(0, 1))
        axes["cost"].set(title="Cost of k-means", xlabel="clusters")
        axes["sizes"].set(title="Frames in each cluster", xlabel="cluster, by size", ylim=(0, None))
        plots = as_png(figure)
    counts = {split: selection.count(split) for split in SPLITS}
    write_page(
        out / "index.html",
        "incabin.posture",
        "selection.html",
        synthetic=synthetic,
        counts=counts,
        people=people,
        plots=plots,
    )
