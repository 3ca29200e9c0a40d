from collections import Counter

import numpy as np
import pytest

from perception.common.errors import InputError
from perception.files import tables, touches
from perception.files.touches import read_captures

CELL_HEADER = ",".join(f"cell{number}" for number in range(1, 65))
CELL_VALUES = ",".join(map(str, range(64)))
HAART_TRAINING_HEADER = 'ParticipantNo, "Substrate", "Cover", "Gesture"'


def parse_rows(tmp_path, header, rows, **options):
    (tmp_path / "t.csv").write_text("\n".join([header, *rows]) + "\n")
    return list(read_captures(tmp_path / "t.csv", **options))


def summarise_captures(captures):
    return [(capture.subject, capture.gesture, len(capture.counts), capture.rate_hz) for capture in captures]


@pytest.mark.parametrize(
    "cell_header",
    ["," + CELL_HEADER, "," + ",".join(f'"{row}{n}"' for row in "ABCDEFGH" for n in range(8)), "," * 64, ""],
)
def test_splits_haart_training_layout_every_432_rows(tmp_path, cell_header):
    rows = [f'P1, "none", "fur", "Pat",{CELL_VALUES}'] * 864
    captures = parse_rows(tmp_path, HAART_TRAINING_HEADER + cell_header, rows)
    assert summarise_captures(captures) == [("P1", "pat", 432, 54)] * 2
    assert captures[1].source.endswith("t.csv:434")
    np.testing.assert_array_equal(captures[1].counts[-1], np.arange(64).reshape(8, 8))


@pytest.mark.parametrize(
    "get_sequence", [lambda index: index % 432 + 1, lambda index: index, lambda index: 2 - index // 432]
)
def test_haart_test_layout_excludes_sequence_column_from_cells(tmp_path, get_sequence):
    rows = [f"9,foam,long,rub,{get_sequence(index)},{CELL_VALUES}" for index in range(864)]
    captures = parse_rows(tmp_path, f"ParticipantID,Substrate,Cover,Gesture,Sequence,{CELL_HEADER}", rows)
    assert summarise_captures(captures) == [("9", "rub", 432, 54)] * 2
    assert captures[0].counts[0, 0].tolist() == list(range(8))


@pytest.mark.parametrize("rows_per_chunk", [1, 3, 1000])
def test_cost_layout_splits_at_frame_reset_and_maps_gesture_ids(tmp_path, monkeypatch, rows_per_chunk):
    monkeypatch.setattr(tables, "_CHUNK_CELLS", 68 * rows_per_chunk)
    header = "subject, variant, gesture, frame, " + ", ".join(f"ch{number}" for number in range(1, 65))
    rows = [
        f" 1, 2, {gesture_id}, {index + 1}, {CELL_VALUES}"
        for gesture_id, frame_count in ((1, 3), (1, 4), (14, 2))
        for index in range(frame_count)
    ]
    assert summarise_captures(parse_rows(tmp_path, header, rows)) == [
        ("1", "grab", 3, 135),
        ("1", "grab", 4, 135),
        ("1", "tickle", 2, 135),
    ]


def test_orders_cells_by_number(tmp_path):
    header, row = (",".join(reversed(text.split(","))) for text in (CELL_HEADER, CELL_VALUES))
    (capture,) = parse_rows(tmp_path, header + ",note", [row + ",fine"], rate_hz=20)
    assert (capture.counts.ravel().tolist(), capture.gesture, capture.rate_hz) == (list(range(64)), "", 20)


def test_reads_only_visible_csv_files_of_a_directory(tmp_path):
    for file_name in ("a.csv", "B.CSV", "._a.csv", "notes.txt"):
        (tmp_path / file_name).write_text(f"{CELL_HEADER}\n{CELL_VALUES}\n")
    assert len(list(read_captures(tmp_path))) == 2


def test_accepts_the_full_scale_of_a_10_bit_sensor(tmp_path):
    (capture,) = parse_rows(tmp_path, CELL_HEADER, ["1023" + CELL_VALUES[1:]])
    assert capture.counts[0, 0, 0] == 1023


@pytest.mark.parametrize("value", ["", "-1", "1024", "1.023", "inf"])
def test_invalid_pressure_error_names_line_and_cell(tmp_path, value):
    with pytest.raises(InputError, match=rf"t\.csv:3: cell 1 must be .*got {value or 'an empty cell'}"):
        parse_rows(tmp_path, CELL_HEADER, [CELL_VALUES, value + CELL_VALUES[1:]])


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        (f"gesture,{CELL_HEADER}", [], "contains no touch captures"),
        (CELL_HEADER, [CELL_VALUES], "t.csv:2: the capture has no gesture"),
        (f"gesture,note,{CELL_HEADER.removesuffix(',cell64')}", [], "expected 64 pressure cells.* got 63"),
        (f"gesture,{CELL_HEADER}", [f"pat,{CELL_VALUES}"] * 11, "at most 10 frames"),
    ],
)
def test_rejects_invalid_file(tmp_path, monkeypatch, header, rows, message):
    monkeypatch.setattr(touches, "MAX_FRAMES", 10)
    with pytest.raises(InputError, match=message):
        parse_rows(tmp_path, header, rows, labelled=True)


def test_rejects_haart_label_that_occurs_on_a_single_row(tmp_path):
    rows = [f"P1,none,fur,{'pat.' if index == 9 else 'pat'},{CELL_VALUES}" for index in range(432)]
    with pytest.raises(InputError, match=r"t\.csv:11: .*'pat\.'"):
        parse_rows(tmp_path, f"{HAART_TRAINING_HEADER},{CELL_HEADER}", rows)


@pytest.mark.parametrize("typo_index", [0, 2, 4])
def test_rejects_single_row_label_within_a_numbered_capture(tmp_path, typo_index):
    rows = [f"{'pat.' if index == typo_index else 'pat'},{index + 1},{CELL_VALUES}" for index in range(5)]
    with pytest.raises(InputError, match=rf"t\.csv:{typo_index + 2}: .*'pat\.'"):
        parse_rows(tmp_path, f"gesture,frame,{CELL_HEADER}", rows)


def test_accepts_a_capture_of_one_frame_that_restarts_the_counter(tmp_path):
    rows = [f"{labels},{CELL_VALUES}" for labels in ("pat,1", "pat,2", "tap,1", "rub,1", "rub,2")]
    captures = parse_rows(tmp_path, f"gesture,frame,{CELL_HEADER}", rows)
    assert [len(capture.counts) for capture in captures] == [2, 1, 2]


def test_spellings_of_a_subject_are_one_subject_across_files(tmp_path):
    for file_name, subject in (("a.csv", "Ben"), ("b.csv", "BEN")):
        (tmp_path / file_name).write_text(f"subject,{CELL_HEADER}\n{subject},{CELL_VALUES}\n")
    assert [capture.subject for capture in read_captures(tmp_path)] == ["Ben", "Ben"]


def test_error_names_a_thousands_separator(tmp_path):
    with pytest.raises(InputError, match="remove any thousands separator"):
        parse_rows(tmp_path, CELL_HEADER, ['"1,005"' + CELL_VALUES[1:]])


@pytest.mark.slow
def test_haart_dataset_has_578_captures_of_7_subjects(real_data):
    captures = list(read_captures(real_data / "touch_haart"))
    assert Counter(capture.counts.shape for capture in captures) == {(432, 8, 8): 578}
    assert len({capture.subject for capture in captures}) == 7
    assert len({capture.gesture for capture in captures}) == 7
