"""What passes between the data and the network."""

from typing import NamedTuple

from torch import Tensor


class Clips(NamedTuple):
    """Clips as positions in a pool of frames, so that overlapping clips share their frames."""

    frames: dict[str, Tensor]  # source → (frame, channel, height, width), in raw pixel values
    positions: Tensor  # (clip, time)
    present: Tensor  # (clip, source)
    thumbnails: dict[str, Tensor] | None = None
    """In training, where `frames` has only a few of each clip's: source → (clip, time, height, width)."""


class Described(NamedTuple):
    """What a backbone makes of clips."""

    tokens: Tensor  # (clip, patch, channel)
    outlines: Tensor  # (clip, channel), as in `Features`


class Features(NamedTuple):
    tokens: Tensor  # (clip, source, patch, channel)
    present: Tensor  # (clip, source)
    outlines: Tensor | None = None
    """What tells a clip from all known ones: (clip, source, channel). The tokens are trained to keep only
    what tells the known classes apart, and so would overlook a dropped head. Fusion does not need it."""


class TrainingBatch(NamedTuple):
    """Two samplings of each window, one for each of SuMoCo's encoders. With no key encoder there is one."""

    queries: Clips | Features
    keys: Clips | Features | None
    labels: Tensor  # (clip,)
    mirrored: Tensor  # (clip,)
    seed: int  # of the augmentation that is still to come


class EvaluationBatch(NamedTuple):
    clips: Clips | Features
    ids: Tensor  # (clip,): rows of the clip table that is being evaluated


class Decisions(NamedTuple):
    probabilities: Tensor  # (clip, class)
    distances: Tensor  # (clip, source): from the likeliest class
    places: Tensor  # (clip, source, channel): to compare with others of the same drive
    features: Features
