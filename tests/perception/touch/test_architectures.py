import pytest

from perception.touch.networks.settings import NetworkSettings

torch = pytest.importorskip("torch")

from perception.touch.networks.architectures import build_network  # noqa: E402


def count_lstm_parameters(input_size, hidden_size):
    return 4 * hidden_size * (input_size + hidden_size + 2)


PARAMETER_COUNTS = {
    "gm-lstm": count_lstm_parameters(10, 50) + count_lstm_parameters(50, 50) + 51 * 7,
    "lrcn": (
        10 * 4 + 37 * 8 + 33 * 16 + count_lstm_parameters(16, 128) + count_lstm_parameters(128, 128) + 129 * 7
    ),
    "cnn3d": 27 * (16 + 16 * 32 + 32 * 64 + 64 * 128) + 240 + (3 * 128 + 1) * 1024 + 1025 * (2 * 1024 + 7),
}


@pytest.mark.parametrize(("method", "expected"), PARAMETER_COUNTS.items())
def test_parameter_count_matches_paper_architecture(method, expected):
    network = build_network(NetworkSettings(method=method), 7)
    assert sum(parameter.numel() for parameter in network.parameters()) == expected


def test_weights_use_he_initialisation():
    torch.manual_seed(0)
    weights = build_network(NetworkSettings(method="cnn3d"), 7).layers[4].weight.detach()
    assert float(weights.std()) == pytest.approx((2 / (27 * 16)) ** 0.5, rel=0.03)
