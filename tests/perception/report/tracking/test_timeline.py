import re

from perception.report.tracking.annotations import OUTCOME_COLOURS, SPEECH_COLOUR
from perception.report.tracking.timeline import render_timeline
from perception.scene.results import TrackEvent
from tests.perception.report.assertions import assert_ids_are_consistent
from tests.perception.report.tracking.factories import create_identity, create_record, create_result


def find_bars(page):
    pattern = r'class="(face|speech)" title="[^"]*" style="left: (\S+)%; width: (\S+)%; background: (#\w+)"'
    return [
        (lane, float(left), float(width), colour) for lane, left, width, colour in re.findall(pattern, page)
    ]


def test_bars_show_absences_and_the_answer_at_each_time():
    identity = create_identity("Ada")
    record = create_record(1, identity, face_intervals=[(1, 4), (6, 8)], speech=[(2, 3)])
    page = render_timeline(create_result([record]), [TrackEvent("identified", 15_000, 1, identity)], None)
    assert find_bars(page) == [
        ("face", 10, 5, OUTCOME_COLOURS["undecided"]),
        ("face", 15, 25, OUTCOME_COLOURS["identified"]),
        ("face", 60, 20, OUTCOME_COLOURS["identified"]),
        ("speech", 20, 10, SPEECH_COLOUR),
    ]


def test_page_is_self_contained_and_escapes_text():
    identity = create_identity("<script>Ada")
    record = create_record(1, identity, face_intervals=[(1, 4)])
    record.thumbnail = b"JPEG"
    events = [
        TrackEvent("identified", 0, 1, create_identity("Bea")),
        TrackEvent("revised", 20_000, 1, identity),
    ]
    result = create_result([record], source_name="<script>.mp4", warnings=["<script> is truncated"])
    page = render_timeline(result, events, "annotated.mp4")
    assert "<script>" not in page
    assert "&lt;script&gt; is truncated" in page
    assert "withdrawn: Bea" in page
    assert re.findall(r' src="([^"]*)"', page) == ["data:image/jpeg;base64,SlBFRw=="]
    assert_ids_are_consistent(page)


def test_gaps_below_the_resolution_of_a_long_source_are_closed():
    record = create_record(1, speech=[(start_s, start_s + 1) for start_s in range(0, 7200, 2)])
    page = render_timeline(create_result([record], duration_s=7200), [], None)
    assert len(find_bars(page)) == 1
    assert ">1:30:00<" in page


def test_empty_result_says_so():
    assert "Nobody was seen or heard" in render_timeline(create_result([], duration_s=0), [], None)
