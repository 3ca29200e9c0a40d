from sim.world import sensor_registry


def test_streams_are_read_in_registry_order(play_episode):
    _, readings = play_episode(
        {"duration": 0.1, "perception": {"modalities": ["touch", "voice", "body", "face"]}}
    )
    sensors = [reading.sensor for reading in readings if reading.tick == 0]
    assert sensors == ["signs", "camera", "skeleton", "depth", "microphone", "skin"]


def test_factory_of_an_unused_modality_is_not_imported(play_episode, monkeypatch):
    monkeypatch.setitem(sensor_registry.STREAM_FACTORY_PATHS, "voice", "missing_module:create_streams")
    _, readings = play_episode({"duration": 0.1})
    assert {reading.sensor for reading in readings} == {"signs", "skeleton", "depth"}
