"""Images as arrays: (height, width) for grey and depth, (height, width, 3) for RGB; 8 or 16 bits."""

import io
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from incabin.io.errors import UserError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
LONGEST_SIDE_PX = 8192


def read_image(path: Path) -> np.ndarray:
    """The image with its own bit depth and channels, less any alpha."""
    return _decode(path, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)


def read_rgb(path: Path) -> np.ndarray:
    """The image as 8-bit RGB, whatever it holds."""
    return _decode(path, cv2.IMREAD_COLOR)


def _decode(path: Path, flags: int) -> np.ndarray:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"{path} cannot be opened: {error.strerror}. Check the path.") from error
    try:
        require_sane_size(path, *Image.open(io.BytesIO(content)).size)
        image = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    except Image.DecompressionBombError as error:
        raise _too_large(path) from error
    except OSError, ValueError, cv2.error:
        image = None
    if image is None:
        raise UserError(f"{path} is damaged, or is not an image. Replace it or remove it.")
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB) if image.ndim == 3 else image


def require_sane_size(path: Path, width: int, height: int) -> None:
    if max(width, height) > LONGEST_SIDE_PX:
        raise _too_large(path)


def _too_large(path: Path) -> UserError:
    return UserError(f"{path} has more than {LONGEST_SIDE_PX:,} pixels a side, the limit. Scale it down.")


def encode_image(image: np.ndarray, suffix: str) -> bytes:
    stored = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return cv2.imencode(suffix, stored)[1].tobytes()


def write_image(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_image(image, path.suffix))


def interpolation(size: Sequence[int], to: Sequence[int]) -> int:
    """Averaging where both sides shrink, as sampling would alias."""
    return cv2.INTER_AREA if to[0] <= size[0] and to[1] <= size[1] else cv2.INTER_LINEAR


def resize(image: np.ndarray, height: int, width: int) -> np.ndarray:
    return cv2.resize(image, (width, height), interpolation=interpolation(image.shape, (height, width)))
