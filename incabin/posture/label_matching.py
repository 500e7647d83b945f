"""Which labelled image is which frame of a recording."""

import re
from pathlib import Path

from incabin.io.errors import UserError, some
from incabin.io.names import composed
from incabin.posture.labels import LabelledImage
from incabin.posture.recordings import recordings_in
from incabin.posture.rgbd_folder import COLOUR_FOLDER
from incabin.posture.splits import moment_of, selected_from, split_of

ByFrame = dict[Path | int, LabelledImage]


def labels_by_frame(images: list[LabelledImage], labels: Path, recording: Path) -> ByFrame:
    """A folder's frames are matched by their files, and those of a single file by their numbers."""
    return (_by_file if recording.is_dir() else _by_number)(images, labels, recording)


def _by_file(images: list[LabelledImage], labels: Path, folder: Path) -> ByFrame:
    colour = (folder / COLOUR_FOLDER).resolve()
    ours = {place for place in {image.path.parent for image in images} if place.resolve() == colour}
    if not ours:
        raise UserError(
            f"{labels} labels no image of {folder}. Its paths are relative to itself, and lead to "
            f"{some((image.path for image in images), most=2)}."
        )
    return {image.path.resolve(): image for image in images if image.path.parent in ours}


def _by_number(images: list[LabelledImage], labels: Path, file: Path) -> ByFrame:
    ours = [image for image in images if _is_of(image, labels, file)]
    if not ours and recordings_in(labels.parent.resolve()) == [file.parent.resolve() / file.name]:
        ours = images
    numbered: ByFrame = {number: image for image in ours if (number := moment_of(image)[1]) is not None}
    if not ours or len(numbered) < len(ours):
        raise UserError(
            f"{labels} does not say which frames of {file} it labels. Keep their images in a folder called "
            f"{file.stem}, each with its frame's number at the end of its name."
        )
    return numbered


def _is_of(image: LabelledImage, labels: Path, file: Path) -> bool:
    if source := selected_from(image):
        return source == file.resolve()
    name = composed(file.stem)
    if split_of(image):
        return composed(moment_of(image)[0]) == name
    place = composed(image.path.as_posix().removeprefix(f"{labels.parent}/"))
    return bool(re.search(rf"(^|/){re.escape(name)}(/|[_-]((frame|img|colou?r)[_-]?)?\d+\.\w+$)", place))
