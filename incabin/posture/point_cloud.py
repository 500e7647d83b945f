"""One frame as a coloured point cloud, in millimetres in the upright colour camera's frame."""

from pathlib import Path

import numpy as np

from incabin.io.files import write_bytes
from incabin.posture.camera import DepthImage
from incabin.posture.overlay import faceless_region, without_faces
from incabin.posture.sighting import Sighting

_LATTICE_POINTS = 50
"""Along the longer side: about 25 mm apart on a face."""
_VERTEX = np.dtype([("place", "<f4", 3), ("colour", "u1", 3)])
_PROPERTIES = ("float x", "float y", "float z", "uchar red", "uchar green", "uchar blue")


def write_ply(
    path: Path, colour: np.ndarray, depth: DepthImage, sighting: Sighting, *, show_faces: bool
) -> None:
    points = depth.points_mm(depth.all_pixels())
    kept = ~np.isnan(points[..., 2])
    if not show_faces:
        colour = without_faces(colour, sighting.found_pixels)
        # A face's shape tells who it is too, so off the torso only a coarse lattice of points is kept.
        allowed, step = (
            faceless_region(colour.shape, sighting.found_pixels) > 0,
            max(depth.size) // _LATTICE_POINTS + 1,
        )
        allowed[::step, ::step] = True
        kept &= allowed
    vertices = np.empty(kept.sum(), _VERTEX)
    vertices["place"], vertices["colour"] = points[kept], colour[kept]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        "comment millimetres",
        f"element vertex {len(vertices)}",
    ]
    header += [*(f"property {each}" for each in _PROPERTIES), "end_header", ""]
    write_bytes(path, "\n".join(header).encode() + vertices.tobytes())
