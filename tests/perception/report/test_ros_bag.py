"""REP-155 messages and their bag."""

import re
import stat

import pytest
from rosbags.highlevel import AnyReader
from rosbags.interfaces import QosDurability

from perception.common.errors import InputError
from perception.report.humans import IDS_LIST, IDS_MATCH, REGION_OF_INTEREST, HumansEncoder, create_typestore
from perception.report.ros_bag import HumansBagWriter
from perception.scene.results import Identity, TrackEvent, TrackView

ZOE, BEN = Identity("identified", "1 Zoë O'Neil-Ng", "p01", 0.75), Identity("identified", "Ben", "p02", 0.875)
FRAME_SIZE, FACE_BOX = (200, 100), (50, 25, 100, 100)
START_NS = 1_700_000_000 * 10**9
PERSON, FACE, BODY, VOICE = 1, 2, 3, 4


def create_view(identity, *, face_box=FACE_BOX, body_box=None, is_speaking=False):
    return TrackView(7, identity, face_box, body_box, is_speaking)


def encode_matches(encoder, tick, views, events=()):
    publications = encoder.encode_update(tick, FRAME_SIZE, views, events)
    matches = [
        encoder.typestore.deserialize_cdr(publication.data, IDS_MATCH)
        for publication in publications
        if publication.message_type == IDS_MATCH
    ]
    return [(match.id1, match.id1_type, match.id2, match.id2_type, match.confidence) for match in matches]


def read_bag(path):
    """Return (time in ns, message) lists by topic, decoded with the definitions in the bag."""
    messages = {}
    with AnyReader([path]) as reader:
        for connection, time_ns, data in reader.messages():
            messages.setdefault(connection.topic, []).append(
                (time_ns, reader.deserialize(data, connection.msgtype))
            )
    return messages


@pytest.mark.parametrize(
    ("message_type", "expected"),
    [
        (IDS_LIST, "7e0812d1ac945c98fd3e393568d581ad0ab567f37b24eff633eab778c1bfe62d"),
        (IDS_MATCH, "1c649d4a87ca2d4fe5f606395e83a863640e411c9192dfda6d399a68019966f0"),
        (REGION_OF_INTEREST, "2e50c93f1ca166ee77af9a5424dc951ae4e452b740162a7f83c082d917dcaff5"),
    ],
)
def test_hashes_equal_those_of_hri_msgs(message_type, expected):
    assert create_typestore().hash_rihs01(message_type) == f"RIHS01_{expected}"


def test_match_equals_the_bytes_of_cyclone_dds():
    publication = HumansEncoder(0).create_publication("/match", IDS_MATCH, "f1", FACE, "ada", PERSON, 0.5)
    assert publication.data.hex() == "0001000003000000663100020400000061646100010000000000003f"


@pytest.mark.parametrize(
    "identity", [Identity(), Identity("unknown", confidence=0.99), Identity("undecided", "Ben", "p02", 0.8)]
)
def test_only_an_identification_is_a_match(identity):
    assert encode_matches(HumansEncoder(0), 0, [create_view(identity)]) == []


def test_every_feature_is_matched_and_repeated_once_a_second():
    encoder, views = HumansEncoder(0), [create_view(ZOE, body_box=FACE_BOX, is_speaking=True)]
    expected = [
        (name, id_type, "p01", PERSON, 0.75)
        for name, id_type in (("body_7", BODY), ("face_7", FACE), ("voice_7", VOICE))
    ]
    assert [encode_matches(encoder, tick, views) for tick in (0, 9999, 10_000)] == [expected, [], expected]


@pytest.mark.parametrize("revised", [BEN, Identity(), Identity("unknown", confidence=0.9)])
@pytest.mark.parametrize("is_in_view", [True, False])
def test_revised_match_is_withdrawn_first(revised, is_in_view):
    encoder = HumansEncoder(0)
    encode_matches(encoder, 0, [create_view(ZOE)])
    matches = encode_matches(
        encoder, 1, [create_view(revised)] * is_in_view, [TrackEvent("revised", 1, 7, revised)]
    )
    assert matches == [
        ("face_7", FACE, "p01", PERSON, 0),
        *[("face_7", FACE, "p02", PERSON, 0.875)] * (revised is BEN),
    ]


def test_ids_differ_between_runs():
    first, second = (
        encode_matches(HumansEncoder(START_NS + offset), 0, [create_view(ZOE)]) for offset in (0, 10**9)
    )
    assert first[0][0] != second[0][0]


def test_person_manager_keeps_its_topics():
    publications = HumansEncoder(0, has_person_manager=True).encode_update(
        0, FRAME_SIZE, [create_view(ZOE)], []
    )
    assert [publication.topic for publication in publications if "persons" in publication.topic] == [
        "/humans/persons/p01/name"
    ]


def test_bag_has_valid_topics_and_is_owner_only(tmp_path):
    path = tmp_path / "take #1?" / "humans"
    with HumansBagWriter(path, START_NS) as writer:
        writer.write(0, FRAME_SIZE, [create_view(Identity())], [])
        writer.write(
            5000, None, [create_view(ZOE, is_speaking=True)], [TrackEvent("identified", 5000, 7, ZOE)]
        )
    messages = read_bag(path)
    assert all(re.fullmatch(r"(/[A-Za-z][A-Za-z0-9_]*)+", topic) for topic in messages)
    (face_id,) = messages["/humans/faces/tracked"][0][1].ids
    time_ns, roi = messages[f"/humans/faces/{face_id}/roi"][1]
    assert (roi.xmin, roi.ymin, roi.xmax, roi.ymax) == (0.25, 0.25, 0.75, 1)
    assert time_ns == roi.header.stamp.sec * 10**9 + roi.header.stamp.nanosec == START_NS + 5 * 10**8
    assert [message.data for _, message in messages["/humans/persons/p01/name"]] == [ZOE.person]
    assert [message.data for _, message in messages["/humans/persons/p01/face_id"]] == [face_id, ""]
    assert [message.ids for _, message in messages["/humans/persons/tracked"]] == [[], ["p01"], []]
    assert messages["/humans/persons/known"][-1][1].ids == ["p01"]
    assert [stat.S_IMODE(entry.stat().st_mode) for entry in (path, *path.iterdir())] == [0o700, 0o600, 0o600]
    with AnyReader([path]) as reader:
        (qos,) = reader.topics["/humans/persons/p01/face_id"].connections[0].ext.offered_qos_profiles
    assert qos.durability == QosDurability.TRANSIENT_LOCAL


@pytest.mark.parametrize("error_type", [RuntimeError, KeyboardInterrupt])
def test_bag_is_complete_after_an_error(tmp_path, error_type):
    with pytest.raises(error_type), HumansBagWriter(tmp_path / "humans", 0) as writer:
        writer.write(0, FRAME_SIZE, [create_view(ZOE)], [])
        raise error_type
    writer.close()
    assert len(read_bag(tmp_path / "humans")["/humans/candidate_matches"]) == 1


def test_empty_bag_is_valid_and_is_not_overwritten(tmp_path):
    HumansBagWriter(tmp_path / "humans", 0).close()
    with pytest.raises(InputError, match="exists already"):
        HumansBagWriter(tmp_path / "humans", 0)
    assert read_bag(tmp_path / "humans")["/humans/faces/tracked"][0][1].ids == []
