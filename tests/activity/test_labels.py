import numpy as np
import pytest

from incabin.activity.labels import Interval, IntervalLabels, folder_activity
from incabin.activity.splits import activity_codes
from incabin.io.errors import UserError

CLEAN = """VAL,REC,START,END,STATE
val01,rec1,0,9,normal_driving
val01,rec1,10,19,drinking
val01,rec2,0,5,reading
"""
EXPECTED = {
    ("val01", "rec1"): [Interval(0, 9, "normal_driving"), Interval(10, 19, "drinking")],
    ("val01", "rec2"): [Interval(0, 5, "reading")],
}


def read(tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    return IntervalLabels(tmp_path / "labels.csv", "normal_driving")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").upper(),
        CLEAN.replace("normal_driving", "Normal Driving").replace("\n", "\n,,,,\n\n"),
        "Labels, March 2026\n\n" + CLEAN,
        CLEAN.split("\n", 1)[1].replace(",rec", ",,rec"),
        CLEAN.split("\n", 1)[1],
        CLEAN.replace("val01,rec1,10", ",,10").replace("val01,rec2", ",rec2"),
        "activity,end,start,recording,driver\nreading,5,0,rec2,val01\ndrinking,19,10,rec1,val01\nN,9.0,0,rec1,val01",
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, text):
    assert read(tmp_path, text).recordings == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace(",10,", ",9,"), "lines 2 and 3: the intervals overlap"),
        (CLEAN.replace(",10,19", ",19,10"), "line 3: the interval ends"),
        (CLEAN.replace(",19,", ",1.900,"), "line 3: '1.900' is not a frame number"),
        (CLEAN.replace("drinking", ""), "line 3: the subject, recording or activity is missing"),
        ("just,some,words\n", "holds no intervals"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, text)


def test_an_interval_outside_its_recording_is_refused(tmp_path):
    with pytest.raises(UserError, match="frames 10-19 of val01/rec1, which has 0-8"):
        read(tmp_path, CLEAN).within("val01", "rec1", 0, 8)


def test_a_folder_is_labelled_by_its_name_less_its_number():
    assert folder_activity("Normal_Driving_12") == "normal_driving"


def test_dads_two_files_agree_on_every_frame(real):
    normal = []
    for name in ("LABEL.csv", "fine_grained.csv"):
        recordings = IntervalLabels(real / "dad_labels" / name, "normal_driving").recordings
        names = sorted({interval.activity for intervals in recordings.values() for interval in intervals})
        codes = np.array(
            [activity_codes(np.arange(10_000), recordings[key], names) for key in sorted(recordings)]
        )
        assert codes.shape == (36, 10_000)
        assert codes.min() == 0
        normal.append(codes == names.index("normal_driving"))
    assert normal[0].sum() == 238_392
    assert (normal[0] == normal[1]).all()
