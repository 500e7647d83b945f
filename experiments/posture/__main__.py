import sys
from collections.abc import Sequence

from experiments.verbs import LIGHTNING_VERBS, dispatch

VERBS = LIGHTNING_VERBS | {
    "predict": "write the keypoints that a run finds in its test images",
    "analyze": "measure posture and belt fit in every frame of some recordings",
    "synthesize": "write a simulated study: recordings, labels and exact truth",
}


def main(arguments: Sequence[str] | None = None) -> int:
    return dispatch("experiments.posture", "Occupant posture and belt fit, in millimetres.", VERBS, arguments)


if __name__ == "__main__":
    sys.exit(main())
