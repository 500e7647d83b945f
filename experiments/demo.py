"""`make demo`: trains and tests both models on synthetic data, analyses two drives, and writes one page."""

import argparse
import sys
from pathlib import Path

from experiments import training
from experiments.activity.pipeline import PIPELINE as ACTIVITY
from experiments.demo_data import posture_demo_data
from experiments.posture.pipeline import PIPELINE as POSTURE
from experiments.run_folder import RUNS, RunFolder
from experiments.verbs import guarded
from incabin.io.documents import read_metrics
from incabin.posture.annotations import read_annotations
from incabin.posture.measurements import MEASUREMENTS
from incabin.posture.observers import ModelObserver
from incabin.posture.report import TITLES, summarise
from incabin.posture.study import Study
from incabin.posture.study_analysis import analyze_study
from incabin.reports.pages import write_page
from incabin.synthetic.truth import Checked


def demo(folder: Path = RUNS / "demo") -> None:
    activity, posture = RunFolder(folder / "activity"), RunFolder(folder / "posture")
    for pipeline, run in ((ACTIVITY, activity), (POSTURE, posture)):
        training.complete(pipeline, run, ["--trainer.devices=1"])

    data = posture_demo_data()
    drives = sorted({image.path.parents[1] for image in read_annotations(data / "test.json")})
    analyses, _ = analyze_study(
        drives, ModelObserver(posture.path), Study(data / "study.yaml"), folder / "study"
    )
    checked = Checked.of(folder / "study", drives)
    write_page(
        folder / "index.html",
        "experiments",
        "demo.html",
        synthetic=True,
        activity=read_metrics(activity.path),
        figures={path.stem: path.read_bytes() for path in (activity.path / "figures").glob("*.png")},
        posture=read_metrics(posture.path),
        overlays=[overlay for analysis in analyses for overlay in analysis.overlays[::2]],
        histograms=summarise(analyses).histograms,
        errors={
            TITLES[name]: (checked.coverage(name), checked.errors_mm(name).median()) for name in MEASUREMENTS
        },
        belt_state_agreement=checked.belt_state_agreement(),
    )
    print((folder / "index.html").resolve())


if __name__ == "__main__":
    argparse.ArgumentParser("python -m experiments.demo", description=__doc__).parse_args()
    sys.exit(guarded(demo))
