"""Training data, and `fit` with the paper's preset."""

import shutil
from collections.abc import Iterator

from benchmarks.bench import ACTIVITY, QUIET, Bench, Cost, Rate


def measure(bench: Bench) -> Iterator[str]:
    drivers = ["--training_drivers=2", "--test_drivers=0", "--normal_recordings=1", "--seconds=1.5"]
    bench.once("two-drivers", ACTIVITY, "synthesize", "--out=two-drivers", *drivers)
    yield f"a training sample: {bench.run('benchmarks.loading', 'two-drivers').printed.splitlines()[-1]}"
    batch, few, many = (32, 20, 220) if shutil.which("nvidia-smi") else (2, 1, 4)

    def fit(clips: int) -> Cost:
        preset = [
            "--preset=paper",
            "--model.weights=null",
            "--data.root=two-drivers",
            f"--data.batch_size={batch}",
        ]
        length = [f"--data.least_epoch_clips={clips}", f"--trainer.max_steps={clips // batch}"]
        alone = ["--trainer.devices=1", "--trainer.limit_val_batches=0"]
        return bench.run(ACTIVITY, "fit", *preset, *length, *alone, "--run", bench.fresh("fit"), QUIET)

    def plainly(clips: int) -> Cost:
        return bench.run("benchmarks.baselines.activity_training", "two-drivers", batch, clips // batch)

    ours, baseline = (Rate.of(job, few * batch, many * batch) for job in (fit, plainly))
    yield f"fit, paper, a clip (the target needs bfloat16; 3x on an H100): {ours.against(baseline, 4)}"
