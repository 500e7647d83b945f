import sys
from collections.abc import Sequence

from experiments.verbs import LIGHTNING_VERBS, dispatch

VERBS = {
    "inspect": "list the streams, frames and gaps of some recordings, with a thumbnail each",
    "select": "choose the frames to label, and write them as RGB-D folders",
    "prelabel": "write a model's labels for CVAT or COCO Annotator",
    **LIGHTNING_VERBS,
    "predict": "write the keypoints that a run finds in its test images",
    "distill": "train the fast model from other models, on recordings with no labels",
    "calibrate": "fill the study file from points picked on an empty seat",
    "analyze": "measure posture and belt fit in every frame of some recordings",
    "report": "write the pages and tables again, for all results in a folder",
    "export": "write a model as ONNX, with its preprocessing",
    "synthesize": "write a simulated study: recordings, labels and exact truth",
}


def main(arguments: Sequence[str] | None = None) -> int:
    return dispatch("experiments.posture", "Occupant posture and belt fit, in millimetres.", VERBS, arguments)


if __name__ == "__main__":
    sys.exit(main())
