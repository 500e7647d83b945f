"""`analyze` on an uncompressed 848x480 RealSense file, against the paper's pipeline and the fastest peer."""

import json
from collections.abc import Iterator

import pandas as pd

from benchmarks.bench import POSTURE, QUIET, Bench, Cost, Rate
from benchmarks.models import fast_posture, untrained
from incabin.synthetic.truth import Checked

DRIVE_FRAMES = 120
MEASURES = ["belt_shoulder_distance_mm", "shoulder_belt_score_mm", "torso_forward_mm", "head_forward_mm"]


def measure(bench: Bench) -> Iterator[str]:
    people = ["--seed=3", "--training_people=0", "--test_people=1", f"--test_frames={DRIVE_FRAMES}"]
    bench.once("study", POSTURE, "synthesize", "--out=study", "--db3=true", *people)
    fast, (belt, hrnet, rtmpose) = (
        fast_posture(bench),
        (untrained(bench, n) for n in ("belt", "hrnet", "rtmpose")),
    )

    def drive(frames: int) -> list[object]:
        name = f"drives/{frames}"
        bench.once(f"{name}.yaml", "benchmarks.inputs", "db3", "study", frames, name)
        return [f"{name}.db3", f"--study={name}.yaml", "--out", bench.fresh("analysis")]

    def ours(frames: int) -> Cost:
        return bench.run(POSTURE, "analyze", *drive(frames), "--model", fast)

    def replayed(mode: str, keypoints: str) -> Rate:
        def job(frames: int) -> Cost:
            return bench.run("benchmarks.replayed", "study", mode, *drive(frames), "--model", keypoints, belt)

        if not (bench.folder / keypoints / ".compiled").exists():
            job(10)
        return Rate.of(job, 10, 10 + DRIVE_FRAMES)

    def plainly(frames: int) -> Cost:
        return bench.run("benchmarks.baselines.posture_paper", drive(10)[0], frames, hrnet, belt, "paper.csv")

    yield from _accuracy(bench, fast)
    paper, product = Rate.of(plainly, 1, 7), Rate.of(ours, DRIVE_FRAMES, 11 * DRIVE_FRAMES)
    yield f"analyze, fast, against the paper's pipeline: {product.against(paper, 200)}"
    yield f"  with 11 times the frames it takes {product.memory_growth:.2f}x the memory"
    yield f"analyze, fast, against the peer: {product.against(replayed('peer', rtmpose), 3)}"
    yield f"analyze, the paper's networks, tracked: {replayed('tracked', hrnet).against(paper, 20)}"
    yield "  the paper's networks and the peer's have random weights, and so no accuracy"


def _accuracy(bench: Bench, model: str) -> Iterator[str]:
    checked = {}
    for name, plain in (("fast path", False), ("eager float32", True)):
        out, scores = bench.fresh("analysis"), bench.fresh("scores")
        drive = ["study/realsense/p01.db3", "--study=study/study.yaml"]
        bench.run(POSTURE, "analyze", *drive, "--model", model, "--out", out, plain=plain)
        labels = "--data.test_annotations=study/test.json"
        bench.run(POSTURE, "test", "--run", model, labels, "--out", scores, QUIET, plain=plain)
        checked[name] = Checked.of(out, [bench.folder / "study/p01"])
        error_mm = max(checked[name].errors(column).median() for column in MEASURES)
        iou = json.loads((scores / "metrics.json").read_text())["belt_iou"]
        yield f"{name}: belt IoU {iou:.3f}, worst median error {error_mm:.1f} mm"
    apart: pd.DataFrame = (
        checked["fast path"].measured[MEASURES] - checked["eager float32"].measured[MEASURES]
    )
    yield f"  their measurements differ by a median of at most {apart.abs().median().max():.2f} mm"
