"""`make demo`: trains and tests both models on synthetic data, runs them on drives, and writes one page."""

import argparse
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from experiments import training
from experiments.activity import monitor
from experiments.activity.pipeline import PIPELINE as ACTIVITY
from experiments.demo_data import activity_demo_data, posture_demo_data
from experiments.posture.pipeline import PIPELINE as POSTURE
from experiments.run_folder import RUNS, RunFolder
from experiments.verbs import guarded
from incabin.activity.events import UNKNOWN
from incabin.activity.labels import IntervalLabels
from incabin.activity.monitor_page import colours_of, drive_timeline
from incabin.activity.network import ActivityModel
from incabin.io.documents import read_metrics
from incabin.io.errors import UserError
from incabin.posture.analysis import Analyser
from incabin.posture.annotations import read_annotations
from incabin.posture.columns import TITLES, unit_of
from incabin.posture.observers import ModelObserver
from incabin.posture.recordings import drives_in
from incabin.posture.report import Shown
from incabin.posture.results import Results
from incabin.posture.study import Study
from incabin.posture.study_analysis import analyze_study
from incabin.reports.pages import write_page
from incabin.reports.timeline import Span, Timeline
from incabin.runtime.saved_model import read_spec
from incabin.synthetic.truth import Checked


def demo(folder: Path = RUNS / "demo") -> None:
    activity, posture = RunFolder(folder / "activity"), RunFolder(folder / "posture")
    for pipeline, run in ((ACTIVITY, activity), (POSTURE, posture)):
        training.complete(pipeline, run, ["--trainer.devices=1"])

    data = posture_demo_data()
    drives = sorted({image.path.parents[1] for image in read_annotations(data / "test.json")})
    # Simulated people have no faces to hide.
    analyser = Analyser(ModelObserver.of_runs([posture.path]), show_faces=True)
    _, failures = analyze_study(drives_in(drives, Study(data / "study.yaml")), analyser, folder / "study")
    if failures:
        raise UserError("The demo's study could not be analysed.")
    results = Results.all_in(folder / "study")
    checked = Checked.of(folder / "study", drives)
    write_page(
        folder / "index.html",
        "experiments",
        "demo.html",
        script="timeline.js",
        synthetic=True,
        monitored=_monitored(activity.path, folder / "monitor"),
        activity=read_metrics(activity.path),
        figures={path.stem: path.read_bytes() for path in (activity.path / "figures").glob("*.png")},
        posture=read_metrics(posture.path),
        pictures=[
            Shown(picture, results[0]) for picture in results[0].about.gallery if picture.value is None
        ],
        errors={
            title: (checked.coverage(name), checked.errors(name).median(), unit_of(name))
            for name, title in TITLES.items()
        },
        belt_state_agreement=checked.belt_state_agreement(),
    )
    print((folder / "index.html").resolve())


def _monitored(run: Path, out: Path) -> tuple[Timeline, dict[str, str]]:
    """One test drive's timeline, under what the driver really did."""
    drive, inputs = activity_demo_data() / "val01" / "rec1", read_spec(run, [ActivityModel])[1].inputs
    if not (out / "index.html").exists():
        shutil.rmtree(out, ignore_errors=True)
        monitor.main(
            argparse.ArgumentParser(), [str(drive), f"--model={run}", f"--out={out}", "--decide_every=2"]
        )
    line = drive_timeline(out)
    intervals = IntervalLabels(drive.parents[1] / "labels.csv", normal_class=inputs.classes[0]).recordings[
        "val01", "rec1"
    ]
    truth = [
        Span(
            name if name in inputs.classes else UNKNOWN,
            start / inputs.frame_rate,
            (end + 1 - start) / inputs.frame_rate,
        )
        for start, end, name in intervals
        if name != inputs.classes[0]
    ]
    line = replace(line, bands={"What the driver did": truth} | line.bands)
    return line, colours_of(line, inputs.classes)


if __name__ == "__main__":
    argparse.ArgumentParser("python -m experiments.demo", description=__doc__).parse_args()
    sys.exit(guarded(demo))
