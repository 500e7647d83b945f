"""The models that are timed. The trained ones are trained once, on the data of the accuracy figures."""

from benchmarks.bench import ACTIVITY, POSTURE, QUIET, Bench

SMALL_DRIVES = ["--frame_rate=11.25", "--size=[72,96]"]


def fast_posture(bench: Bench) -> str:
    if not bench.has_finished("posture-fast"):
        people = ["--training_people=34", "--training_frames=10", "--test_people=0"]
        bench.once("people", POSTURE, "synthesize", "--out=people", *people)
        bench.run(POSTURE, "fit", "--data.annotations=people/train.json", "--run=posture-fast", QUIET)
    return "posture-fast"


def small_activity(bench: Bench) -> str:
    """The `fast` model on small frames. It is timed at its preset's size, which would take hours to train."""
    if not bench.has_finished("activity-small"):
        drivers = ["--seed=1", "--training_drivers=40", "--normal_recordings=4", "--seconds=4.5"]
        bench.once("drivers", ACTIVITY, "synthesize", "--out=drivers", *drivers, *SMALL_DRIVES)
        clips = ["--data.size=[72,96]", "--data.stride=1", "--data.augmentation.shortest_stride=1"]
        pace = ["--data.frame_rate=11.25", "--data.decide_every=2", "--data.validate_every=2"]
        run = ["--data.root=drivers", "--run=activity-small", "--trainer.max_epochs=1"]
        bench.run(ACTIVITY, "fit", *run, *clips, *pace, QUIET)
    return "activity-small"


def untrained(bench: Bench, name: str) -> str:
    """`activity-fast`, `activity-paper`, `belt`, `hrnet` or `rtmpose`."""
    bench.once("untrained", "benchmarks.inputs", "untrained", "untrained")
    return f"untrained/{name}"
