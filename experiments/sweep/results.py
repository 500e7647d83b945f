"""A sweep's `results.csv`, and its page: the paper's tables and Fig. 5, as means over the seeds."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from experiments.sweep.runner import SweepRun
from experiments.sweep.sweep_file import SweepFile
from incabin.activity import paper
from incabin.activity.figures import mask_ratio_curves
from incabin.io.tables import write_table
from incabin.reports.pages import write_page

TITLES = {
    "published_auc_roc": "Detection, AUC-ROC, published protocol",
    "published_map_detection": "Detection, mAP, published protocol",
    "published_map_classes": "Classification, mAP, published protocol",
    "auc_roc": "Detection, AUC-ROC, continuous protocol",
    "map_macro": "Classification, macro AP, continuous protocol",
}


@dataclass(frozen=True)
class Cell:
    mean: float
    spread: float
    published: float | None


def write_results(out: Path, sweep: SweepFile, runs: list[SweepRun]) -> None:
    table = pd.DataFrame(
        run.settings
        | {"status": "finished" if run.folder.finished else "failed", "run": run.folder.path.name}
        | run.scores
        | {"synthetic": run.synthetic}
        for run in runs
    )
    write_table(out / "results.csv", table)

    settings = [name for name in runs[0].settings if name != "seed"] or ["status"]
    table[settings] = table[settings].fillna("null")
    synthetic, on_dad = any(run.synthetic for run in runs), all(run.on_dad for run in runs)
    if sweep.name == "ablation-mask-ratio" and "auc_roc_lost_0" in table:
        figure = mask_ratio_curves(table.groupby("mask_ratio").mean(numeric_only=True), synthetic=synthetic)
        metrics = [name for name in table if name.startswith(("auc_roc_lost_", "map_macro_lost_"))]
    else:
        figure = None
        metrics = [
            name for name in dict.fromkeys([sweep.metric.get("name"), *TITLES, "val/score"]) if name in table
        ]
    write_page(
        out / "index.html",
        "experiments.sweep",
        "sweep.html",
        synthetic=synthetic,
        sweep=sweep,
        failed=table["run"][table["status"] == "failed"].tolist(),
        seeds=table["seed"].nunique() if "seed" in table else 1,
        figure=figure,
        tables=_tables(table, settings, sorted(metrics) if figure else metrics, on_dad),
        on_dad=on_dad,
        quoted=paper.KOPUKLU_AUC_ROC if on_dad and sweep.name == "ablation-sumoco" else None,
    )


def _tables(
    table: pd.DataFrame, settings: list[str], metrics: list[str], on_dad: bool
) -> dict[str, dict[str, dict[str, Cell]]]:
    """Title → row → column. Two settings make a grid for each metric; otherwise metrics are the columns."""
    tables: dict[str, dict[str, dict[str, Cell]]] = {}
    for values, group in table.groupby(settings, sort=False):
        named = dict(zip(settings, values, strict=True))
        labels = [f"{name} {value}" if not isinstance(value, str) else value for name, value in named.items()]
        for metric in metrics:
            cell = Cell(
                group[metric].mean(), group[metric].std(), paper.figure(metric, named) if on_dad else None
            )
            title = TITLES.get(metric, metric)
            caption, row, column = (
                (title, *labels) if len(labels) == 2 else ("Scores", ", ".join(labels), title)
            )
            tables.setdefault(caption, {}).setdefault(row, {})[column] = cell
    return tables
