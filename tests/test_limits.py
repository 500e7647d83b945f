import json
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

from incabin.io.documents import read_json, read_yaml
from incabin.io.errors import UserError
from incabin.io.images import encode_image, read_image
from incabin.posture.annotations import read_annotations
from tests.support import activity, posture

BILLION_VALUES = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[" * 5000 + "]" * 5000, "more than 32 levels"),
        (BILLION_VALUES, "more than 1,000,000 values"),
        ("a: &a [*a]", "more than 1,000,000 values"),
        ("# padding\n" * 200_000, "larger than 1 MB"),
    ],
    ids=["deep", "aliases", "cycle", "large"],
)
def test_a_yaml_file_past_a_limit_is_refused_by_every_reader(text, cause, capsys):
    Path("a.yaml").write_text(text)
    for status in (
        activity("fit", "--config", "a.yaml"),
        posture("fit", "--config=a.yaml"),
        posture("inspect", "drive.bag", "--study=a.yaml"),
    ):
        assert status == 1
    assert capsys.readouterr().err.count(cause) == 3


def test_ordinary_aliases_are_read():
    Path("a.yaml").write_text("a: &axes {up: [0, 1, 0]}\nb: {<<: *axes, side: left}")
    assert read_yaml(Path("a.yaml"))["b"] == {"up": [0, 1, 0], "side": "left"}


def test_deep_json_is_refused():
    Path("a.json").write_text("[" * 100_000)
    with pytest.raises(UserError, match="nested"):
        read_json(Path("a.json"))


@pytest.mark.parametrize("side", [8193, 30_000])
def test_a_huge_image_is_refused_by_its_header(side):
    content = bytearray(encode_image(np.zeros((2, 2), np.uint8), ".png"))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    Path("a.png").write_bytes(content)
    with pytest.raises(UserError, match="8,192 pixels a side"):
        read_image(Path("a.png"))


@pytest.mark.parametrize(
    ("outline", "cause"),
    [
        ([[0, 0, 1e9, 0, 0, 1e9]], "segmentation"),
        ({"size": [4, 4], "counts": [-1, 17]}, "segmentation"),
        ({"size": [4, 4], "counts": [2, 1000]}, "is damaged"),
    ],
)
def test_an_outline_that_cannot_be_drawn_is_refused(outline, cause):
    labels = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": 1, "name": "belt"}],
        "annotations": [{"image_id": 1, "category_id": 1, "segmentation": outline}],
    }
    Path("a.json").write_text(json.dumps(labels))
    with pytest.raises(UserError, match=cause):
        read_annotations(Path("a.json"))[0].belt_mask(4, 4)
