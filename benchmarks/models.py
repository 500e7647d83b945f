"""The models that are timed. The `fast` ones are trained as for the accuracy figures, once."""

from benchmarks.bench import ACTIVITY, POSTURE, QUIET, Bench

DRIVERS = ["--seed=2", "--training_drivers=40", "--normal_recordings=4", "--seconds=4.5", "--test_drivers=3"]


def fast_posture(bench: Bench) -> str:
    if not (bench.folder / "posture-fast/model.json").exists():
        people = ["--training_people=150", "--training_frames=10", "--test_people=0"]
        bench.once("people", POSTURE, "synthesize", "--out=people", *people)
        length = ["--trainer.max_epochs=17", "--data.validation_share=0.05"]
        bench.run(
            POSTURE, "fit", "--data.annotations=people/train.json", "--run=posture-fast", *length, QUIET
        )
    return "posture-fast"


def fast_activity(bench: Bench) -> str:
    if not (bench.folder / "activity-fast/model.json").exists():
        bench.once("drivers", ACTIVITY, "synthesize", "--out=drivers", *DRIVERS)
        bench.run(ACTIVITY, "fit", "--data.root=drivers", "--run=activity-fast", QUIET)
    return "activity-fast"


def untrained(bench: Bench, name: str) -> str:
    """`activity`, `belt`, `hrnet` or `rtmpose`."""
    bench.once("untrained", "benchmarks.inputs", "untrained", "untrained")
    return f"untrained/{name}"
