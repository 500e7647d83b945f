"""A frame with what was seen drawn on it."""

import cv2
import numpy as np

from incabin.io.images import encode_image, resize
from incabin.posture.belt import Chest
from incabin.posture.sighting import Sighting
from incabin.posture.skeleton import FACE, INDEX, SHOULDERS

_LONGER_SIDE = 480
_BLUR_CELLS = 14
_BELT_COLOUR, _BONE_COLOUR, _POINT_COLOUR = (255, 150, 30), (255, 255, 255), (40, 200, 255)
_BONES = [
    (INDEX[start.replace("*", side)], INDEX[end.replace("*", side)])
    for side in ("left", "right")
    for start, end in (
        ("upper_sternum", "*_shoulder"),
        ("*_shoulder", "*_elbow"),
        ("*_elbow", "*_wrist"),
        ("*_shoulder", "*_hip"),
        ("*_hip", "*_knee"),
        ("nose", "*_eye"),
        ("*_eye", "*_ear"),
    )
]


def overlay_jpeg(colour: np.ndarray, sighting: Sighting, *, show_faces: bool) -> bytes:
    scale = _LONGER_SIDE / max(colour.shape)
    size = round(scale * colour.shape[0]), round(scale * colour.shape[1])
    pixels = scale * sighting.found_pixels
    picture = resize(colour, *size)
    if not show_faces:
        picture = without_faces(picture, pixels)
    if sighting.belt is not None:
        belt = resize(sighting.belt.astype(np.float32), *size) > 0.5
        picture[belt] = (picture[belt] + np.array(_BELT_COLOUR)) // 2
    points = {
        index: tuple(np.rint(pixels[index]).astype(int).tolist())
        for index in np.flatnonzero(sighting.found).tolist()
    }
    for start, end in _BONES:
        if start in points and end in points:
            cv2.line(picture, points[start], points[end], _BONE_COLOUR, 1, cv2.LINE_AA)
    for point in points.values():
        cv2.circle(picture, point, 3, _POINT_COLOUR, -1, cv2.LINE_AA)
    return encode_image(picture, ".jpg")


def without_faces(picture: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Blur all but the occupant's torso, so that faces which nothing found are hidden too."""
    height, width = picture.shape[:2]
    cell = max(height, width) / _BLUR_CELLS
    blurred = resize(
        resize(picture, max(1, round(height / cell)), max(1, round(width / cell))), height, width
    )
    face, shoulders = pixels[FACE][~np.isnan(pixels[FACE, 0])], pixels[SHOULDERS]
    if not len(face) or not np.linalg.norm(shoulders[0] - shoulders[1]) > 1:
        return blurred
    chest = Chest(shoulders.mean(axis=0), shoulders)
    everywhere = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1)
    left, down = np.moveaxis(chest.places(everywhere), -1, 0)
    clear_of_face = np.linalg.norm(everywhere - face.mean(axis=0), axis=-1) > 1.1 * chest.unit_px
    torso = (np.abs(left) < 1.2) & (down > 0) & (down < 3) & clear_of_face
    return np.where(torso[..., None], picture, blurred)
