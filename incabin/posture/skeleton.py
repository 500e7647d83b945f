"""The 18 keypoints: COCO's 17 in COCO's order, and the upper sternum. Left and right are the occupant's."""

import re

import numpy as np

from incabin.io.names import canonical

# Table 7 of the paper: each keypoint's falloff constant and its weight in the loss.
_PAIRS = {
    "eye": (0.05, 1.0),
    "ear": (0.07, 1.0),
    "shoulder": (0.158, 1.0),
    "elbow": (0.144, 1.2),
    "wrist": (0.124, 1.5),
    "hip": (0.214, 1.0),
    "knee": (0.174, 1.2),
    "ankle": (0.178, 1.5),
}
_TABLE = {
    "nose": (0.052, 1.0),
    **{f"{side}_{part}": row for part, row in _PAIRS.items() for side in ("left", "right")},
    "upper_sternum": (0.158, 1.5),
}

KEYPOINTS = tuple(_TABLE)
INDEX = {name: index for index, name in enumerate(KEYPOINTS)}
FALLOFFS, LOSS_WEIGHTS = np.array(list(_TABLE.values())).T
MIRRORED = [
    INDEX[re.sub("left|right", lambda side: "right" if side[0] == "left" else "left", name)]
    for name in KEYPOINTS
]

STERNUM = INDEX["upper_sternum"]
SHOULDERS = [INDEX["left_shoulder"], INDEX["right_shoulder"]]
CHEST = [*SHOULDERS, STERNUM]
HIPS = [INDEX["left_hip"], INDEX["right_hip"]]
EYES = [INDEX["left_eye"], INDEX["right_eye"]]
SAFETY = [*EYES, *CHEST]
"""The keypoints that the key measurements rest on."""
FACE = [index for name, index in INDEX.items() if name.endswith(("nose", "eye", "ear"))]
BONES = [
    (INDEX[start.replace("*", side)], INDEX[end.replace("*", side)])
    for side in ("left", "right")
    for start, end in (
        ("nose", "*_eye"),
        ("*_eye", "*_ear"),
        ("upper_sternum", "*_shoulder"),
        ("*_shoulder", "*_elbow"),
        ("*_elbow", "*_wrist"),
        ("*_shoulder", "*_hip"),
        ("*_hip", "*_knee"),
        ("*_knee", "*_ankle"),
    )
]


def _spellings(name: str) -> list[str]:
    side, _, part = name.partition("_")
    if side not in ("left", "right"):
        return [name, "sternum", "jugular_notch"] if name == "upper_sternum" else [name]
    parts = [part, "asis"] if part == "hip" else [part]
    return [spelling for word in parts for mark in (side, side[0]) for spelling in (mark + word, word + mark)]


_BY_SPELLING = {
    spelling.replace("_", ""): index for name, index in INDEX.items() for spelling in _spellings(name)
}


def keypoint_index(name: str) -> int | None:
    """`Right Shoulder`, `rightShoulder` and `shoulder_r` are one keypoint; the paper's ASIS is the hip."""
    return _BY_SPELLING.get(canonical(name).replace("_", ""))
