"""The other verbs on a small input, and on ten times as much."""

from collections.abc import Iterator

from benchmarks.bench import ACTIVITY, POSTURE, QUIET, Bench, Cost
from benchmarks.models import fast_posture

_ONE_STEP = ["--model.weights=null", "--trainer.max_steps=1", "--trainer.limit_val_batches=1", QUIET]


def measure(bench: Bench) -> Iterator[str]:
    small, large = (dict(_costs(bench, times)) for times in (1, 10))
    for verb, few in small.items():
        many = large[verb]
        yield (
            f"{verb}: {few.seconds:.0f} s and {few.peak_mb:.0f} MB; "
            f"{many.seconds / few.seconds:.1f}x and {many.peak_mb / few.peak_mb:.2f}x for ten times the input"
        )
    yield f"the list of verbs: {bench.run(ACTIVITY, '--help').seconds:.2f} s (target 1 s at most)"
    yield f"a sweep's cost for each run: {_sweep_overhead_s(bench):.0f} s"


def _costs(bench: Bench, times: int) -> Iterator[tuple[str, Cost]]:
    (out := bench.fresh("scaling")).mkdir(parents=True)
    drivers = ["--training_drivers=2", "--test_drivers=0", "--normal_recordings=1", "--size=[56,72]"]
    yield (
        "activity synthesize",
        bench.run(ACTIVITY, "synthesize", *drivers, f"--seconds={times / 2}", "--out", out / "dad"),
    )
    data = ["--data.root", out / "dad", "--data.store", out / "store"]
    yield "prepare", bench.run(ACTIVITY, "prepare", *data, "--out", out)

    # A tenth of DAD's test set, and all of it.
    frames, recordings = range(1000 * times), [f"val{n // 6},rec{n % 6}" for n in range(36)]
    with (out / "labels.csv").open("w") as labels, (out / "predictions.csv").open("w") as predictions:
        print("subject,recording,frame,p_normal_driving,p_drinking", file=predictions)
        for name in recordings:
            labels.writelines(
                f"{name},{n},{n + 99},{'drinking' if n % 300 else 'N'}\n" for n in frames[::100]
            )
            predictions.writelines(f"{name},{n},{n % 997 / 997},{1 - n % 997 / 997}\n" for n in frames)
    yield (
        "score",
        bench.run(
            ACTIVITY,
            "score",
            out / "predictions.csv",
            "--labels",
            out / "labels.csv",
            "--out",
            out / "scores",
        ),
    )

    people = ["--training_people=0", "--test_people=2", f"--test_frames={20 * times}", "--size=[424,240]"]
    yield "posture synthesize", bench.run(POSTURE, "synthesize", *people, "--out", out / "study")
    study, model = [out / "study", "--study", out / "study/study.yaml"], ["--model", fast_posture(bench)]
    yield "inspect", bench.run(POSTURE, "inspect", *study, "--out", out)
    yield "select", bench.run(POSTURE, "select", *study, "--clusters=10", "--out", out / "selected")
    yield "analyze", bench.run(POSTURE, "analyze", *study, *model, "--out", out / "results")
    yield "report", bench.run(POSTURE, "report", out / "results")
    student = [f"--clusters={10 * times}", "--run", out / "student"]
    yield "distill, up to training", bench.run(POSTURE, "distill", *study, *model, *student, *_ONE_STEP)


def _sweep_overhead_s(bench: Bench) -> float:
    """Two runs of one step each, on the data that the last part left."""
    command = "['${env}', '${interpreter}', -m, experiments.activity, fit, '${args}']"
    sweep = bench.folder / "out/sweep.yaml"
    sweep.write_text(
        f"method: grid\ncommand: {command}\nparameters: {{model.mask_ratio: {{values: [0, 0.5]}}}}\n"
    )
    data = ["--data.root=out/scaling/dad", "--data.store=out/scaling/store"]
    return bench.run("experiments.sweep", sweep, "--out", bench.fresh("sweep"), *data, *_ONE_STEP).seconds / 2
