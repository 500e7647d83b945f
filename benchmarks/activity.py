"""`predict`, `monitor` and `test` on four sources at DAD's size and rate, with a decision every 8th frame."""

import json
from collections.abc import Callable, Iterator

from benchmarks.bench import ACTIVITY, QUIET, Bench, Cost, Rate
from benchmarks.models import SMALL_DRIVES, small_activity, untrained

FRAME_RATE, EVERY = 45, 8


def measure(bench: Bench) -> Iterator[str]:
    drivers = [
        "--seed=3",
        "--training_drivers=0",
        "--test_drivers=1",
        "--test_recordings=1",
        "--test_seconds=2",
    ]
    bench.once("dad", ACTIVITY, "synthesize", "--out=dad", *drivers)
    fast, paper = untrained(bench, "activity-fast"), untrained(bench, "activity-paper")

    def drive(decisions: int) -> str:
        name = f"drives/dad-{decisions}"
        bench.once(name, "benchmarks.inputs", "drive", "dad/val01/rec1", EVERY * decisions, name)
        return name

    def plainly(batch_size: int) -> Callable[[int], Cost]:
        script = "benchmarks.baselines.activity_inference"
        return lambda count: bench.run(script, f"{drive(count)}/driver/drive", paper, batch_size, "paper.csv")

    def monitor(model: str) -> Callable[[int], Cost]:
        return lambda count: bench.run(
            ACTIVITY,
            "monitor",
            f"{drive(count)}/driver/drive",
            "--model",
            model,
            "--out",
            bench.fresh("monitor"),
        )

    def predict(count: int) -> Cost:
        places = [
            f"--data.root={drive(count)}",
            "--data.store",
            bench.fresh("store"),
            "--out",
            bench.fresh("predict"),
        ]
        return bench.run(ACTIVITY, "predict", "--run", paper, *places, QUIET)

    for model in (paper, fast):
        if not (bench.folder / model / ".compiled").exists():
            monitor(model)(4)
    baseline = min(Rate.of(plainly(batch_size), 4, 20) for batch_size in (1, 4))
    yield f"predict, paper: {Rate.of(predict, 4, 60).against(baseline, 4)}"
    yield f"monitor, paper: {Rate.of(monitor(paper), 4, 60).against(baseline, 4)}"
    watching = Rate.of(monitor(fast), 100, 1000)
    yield f"monitor, fast: {watching.against(baseline, 20)}"
    speed = EVERY / FRAME_RATE / watching.each_s
    yield f"  {speed:.1f}x real time; 10 times the frames take {watching.memory_growth:.2f}x the memory"
    tests = [(ACTIVITY, "test"), (ACTIVITY, "test"), ("benchmarks.baselines.plain_test",)]
    _, subsets, alone = (
        bench.run(*command, "--run", fast, "--data.root=dad", "--out", bench.fresh("test"), QUIET)
        for command in tests  # The first stores the frames.
    )
    yield f"test, fast, 15 subsets: {subsets.seconds / alone.seconds:.2f}x one plain pass (target 1.3x)"
    yield _accuracy(bench)


def _accuracy(bench: Bench) -> str:
    drivers = ["--seed=3", "--training_drivers=0", "--test_drivers=1", *SMALL_DRIVES]
    bench.once("small-dad", ACTIVITY, "synthesize", "--out=small-dad", *drivers)
    scores, model = [], small_activity(bench)
    for plain in (False, True):
        out = bench.fresh("test")
        bench.run(ACTIVITY, "test", "--run", model, "--data.root=small-dad", "--out", out, QUIET, plain=plain)
        scores.append(json.loads((out / "metrics.json").read_text())["map_macro"])
    return f"map_macro of the trained fast model: {scores[0]:.4f}, and in eager float32 {scores[1]:.4f}"
