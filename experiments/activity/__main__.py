import sys
from collections.abc import Sequence

from experiments.verbs import LIGHTNING_VERBS, dispatch

VERBS = LIGHTNING_VERBS | {
    "predict": "write predictions.csv for recordings, labelled or not",
    "monitor": "watch a recording or live cameras, and write events and a timeline",
    "score": "score anybody's predictions.csv against a CSV of intervals",
    "prepare": "build the frame store ahead of training, and draw the class distribution",
    "trial": "one run of a sweep: its single-source runs, then fit and test",
    "export": "write a model as ONNX, with its preprocessing",
    "synthesize": "write simulated drivers in DAD's layout",
}


def main(arguments: Sequence[str] | None = None) -> int:
    return dispatch(
        "experiments.activity", "What the driver is doing, from several cameras.", VERBS, arguments
    )


if __name__ == "__main__":
    sys.exit(main())
