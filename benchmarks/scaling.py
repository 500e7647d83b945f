"""The other verbs on an input, and on ten times as much: first small ones, then those of the papers' size."""

import shutil
from collections.abc import Iterator

from benchmarks.bench import ACTIVITY, POSTURE, QUIET, Bench, Cost
from benchmarks.models import fast_posture

FRAMES_A_RECORDING = 10_000
"""About that of one of DAD's 36 test recordings, and of one of the posture paper's 11 people."""
_ONE_STEP = ["--model.weights=null", "--trainer.max_steps=1", "--trainer.limit_val_batches=1", QUIET]


def measure(bench: Bench) -> Iterator[str]:
    for size, costs in (("small", _small), ("the papers' size", _of_the_papers_size)):
        once, tenfold = (dict(costs(bench, times)) for times in (1, 10))
        for verb, few in once.items():
            many = tenfold[verb]
            yield (
                f"{verb}, {size}: {few.seconds:.0f} s and {few.peak_mb:.0f} MB; ten times the input takes "
                f"{many.seconds / few.seconds:.1f}x and {many.peak_mb / few.peak_mb:.2f}x"
            )
    yield f"the list of verbs: {bench.run(ACTIVITY, '--help').seconds:.2f} s (target 1 s at most)"
    yield f"a sweep's cost for each run: {_sweep_overhead_s(bench):.0f} s"


def _small(bench: Bench, times: int) -> Iterator[tuple[str, Cost]]:
    (out := bench.fresh("scaling")).mkdir(parents=True)
    drivers = ["--training_drivers=2", "--test_drivers=0", "--normal_recordings=1", "--size=[56,72]"]
    yield (
        "activity synthesize",
        bench.run(ACTIVITY, "synthesize", *drivers, f"--seconds={times / 2}", "--out", out / "dad"),
    )
    data = ["--data.root", out / "dad", "--data.store", out / "store"]
    yield "prepare", bench.run(ACTIVITY, "prepare", *data, "--out", out)

    people = ["--training_people=0", "--test_people=2", f"--test_frames={20 * times}", "--size=[424,240]"]
    yield "posture synthesize", bench.run(POSTURE, "synthesize", *people, "--out", out / "study")
    study, model = [out / "study", "--study", out / "study/study.yaml"], ["--model", fast_posture(bench)]
    yield "inspect", bench.run(POSTURE, "inspect", *study, "--out", out)
    yield "select", bench.run(POSTURE, "select", *study, "--clusters=10", "--out", out / "selected")
    yield "analyze", bench.run(POSTURE, "analyze", *study, *model, "--out", out / "results")
    yield "report", bench.run(POSTURE, "report", out / "results")
    student = [f"--clusters={10 * times}", "--run", out / "student"]
    yield "distill, up to training", bench.run(POSTURE, "distill", *study, *model, *student, *_ONE_STEP)


def _of_the_papers_size(bench: Bench, times: int) -> Iterator[tuple[str, Cost]]:
    """The small inputs, repeated."""
    out, small, frames = bench.fresh("long"), "out/scaling", times * FRAMES_A_RECORDING
    shutil.copytree(bench.folder / small / "dad", out / "dad")
    bench.run("benchmarks.inputs", "drive", f"{small}/dad/Tester1/drinking", frames, out / "long")
    (out / "long/driver/drive").rename(out / "dad/Tester1/drinking_2")
    data = ["--data.root", out / "dad", "--data.store", out / "store", "--data.size=[56,72]"]
    yield "prepare", bench.run(ACTIVITY, "prepare", *data, "--out", out)
    bench.run("benchmarks.inputs", "predictions", frames, out)
    tables = [out / "predictions.csv", "--labels", out / "labels.csv"]
    yield "score", bench.run(ACTIVITY, "score", *tables, "--out", out / "scores")
    bench.run("benchmarks.inputs", "rgbd", f"{small}/study/p01", frames, out / "p01")
    yield "select", bench.run(POSTURE, "select", out / "p01", "--out", out / "selected")
    bench.run("benchmarks.inputs", "results", f"{small}/results/p01", frames, out / "results")
    yield "report", bench.run(POSTURE, "report", out / "results")


def _sweep_overhead_s(bench: Bench) -> float:
    """Two runs of one step each, on the data that the small inputs left."""
    command = "['${env}', '${interpreter}', -m, experiments.activity, fit, '${args}']"
    sweep = bench.folder / "out/sweep.yaml"
    sweep.write_text(
        f"method: grid\ncommand: {command}\nparameters: {{model.mask_ratio: {{values: [0, 0.5]}}}}\n"
    )
    data = ["--data.root=out/scaling/dad", "--data.store=out/scaling/store"]
    return bench.run("experiments.sweep", sweep, "--out", bench.fresh("sweep"), *data, *_ONE_STEP).seconds / 2
