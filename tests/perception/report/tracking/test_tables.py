import csv
import json
import tracemalloc

import numpy as np

from perception.report.tracking import tables
from perception.report.tracking.result import iterate_json
from perception.scene.results import Identity, TrackEvent
from tests.perception.report.tracking.factories import create_identity, create_record, create_result


def parse_csv(chunks):
    return list(csv.DictReader("".join(chunks).splitlines()))


def test_json_has_the_documented_fields():
    records = [
        create_record(1, create_identity('Zoë "Z"'), face_intervals=[(1, 1.1)], speech=[(1.0, 1.05)]),
        create_record(2, Identity(), speech=[(3.0, 4.0), (5.0, 6.0)]),
    ]
    text = "".join(iterate_json(create_result(records, warnings=["truncated"])))
    assert text.isascii()
    assert json.loads(text) == {
        "source": "clip.mp4",
        "duration_s": 10,
        "processed_s": 10,
        "processing_s": 2.5,
        "dropped_frames": 0,
        "warnings": ["truncated"],
        "tracks": [
            {"id": 1, "person": 'Zoë "Z"', "outcome": "identified", "confidence": 0.99}
            | {"start_s": 1, "end_s": 1.1, "speech": [[1, 1.05]]}
            | {"boxes": [[1, 10, 20, 30, 40], [1.1, 10, 20, 30, 40]]},
            {"id": 2, "person": None, "outcome": "undecided", "confidence": 0}
            | {"start_s": 3, "end_s": 6, "speech": [[3, 4], [5, 6]], "boxes": []},
        ],
    }


def test_json_without_tracks_is_valid():
    assert json.loads("".join(iterate_json(create_result([]))))["tracks"] == []


def test_json_of_a_long_track_is_complete_and_streamed():
    record = create_record(1, face_intervals=[(0, 2000)])
    result = create_result([record])
    tracemalloc.start()
    for _ in iterate_json(result):
        pass
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 3 * record.boxes.nbytes
    (track,) = json.loads("".join(iterate_json(result)))["tracks"]
    np.testing.assert_allclose(track["boxes"], record.boxes, atol=1e-4)


def test_csv_files_escape_names_but_not_negative_numbers():
    identity = create_identity("=1+1")
    record = create_record(
        7, identity, face_intervals=[(0, 1), (3, 5)], speech=[(1, 2.5)], box=(-3, 2, 30, 40)
    )
    assert parse_csv(tables.iterate_tracks_csv([record])) == [
        {"track": "7", "person": "'=1+1", "outcome": "identified", "confidence": "0.99"}
        | {"start_s": "0.0", "end_s": "5.0", "face_s": "3.0", "speech_s": "1.5"}
    ]
    boxes = parse_csv(tables.iterate_boxes_csv([record]))
    assert len(boxes) == 11 + 21
    assert boxes[1] == {
        "track": "7",
        "time_s": "0.1",
        "x": "-3.0",
        "y": "2.0",
        "width": "30.0",
        "height": "40.0",
    }
    assert parse_csv(tables.iterate_events_csv([TrackEvent("revised", 12_345, 7, identity)])) == [
        {"time_s": "1.2345", "event": "revised", "track": "7"}
        | {"person": "'=1+1", "outcome": "identified", "confidence": "0.99"}
    ]


def test_rttm_has_ten_fields_and_one_label_for_each_speaker():
    records = [
        create_record(1, create_identity("Ann Lee"), speech=[(0.5, 2), (9, 9.5)]),
        create_record(2, create_identity("Ann_Lee"), speech=[(2, 3)]),
        create_record(3, speech=[(3, 4)]),
        create_record(4, speech=[(4, 5)]),
        create_record(5, create_identity("Ann Lee"), speech=[(5, 6)]),
    ]
    lines = list(tables.iterate_rttm(create_result(records, source_name="videos/team meeting.mov")))
    assert lines[0] == "SPEAKER team_meeting 1 0.500 1.500 <NA> <NA> Ann_Lee <NA> <NA>\n"
    labels = [line.split()[7] for line in lines]
    assert labels == ["Ann_Lee", "Ann_Lee_2", "track_3", "track_4", "Ann_Lee", "Ann_Lee"]


def test_rttm_file_id_of_a_stream_is_its_host():
    result = create_result([create_record(1, speech=[(0, 1)])], source_name="rtsp://camera.example")
    assert next(tables.iterate_rttm(result)).split()[1] == "camera.example"
