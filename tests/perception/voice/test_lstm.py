import numpy as np
from scipy.special import expit

from perception.voice.lstm import LstmLayer


def test_layer_matches_the_lstm_equations_across_calls():
    rng = np.random.default_rng(0)
    shapes = {"weight_ih": (1024, 10), "weight_hh": (1024, 256), "bias_ih": 1024, "bias_hh": 1024}
    weights = {name: rng.normal(0, 0.1, shape).astype(np.float32) for name, shape in shapes.items()}
    inputs = rng.normal(0, 5, (30, 10)).astype(np.float32)
    expected, (hidden, cell) = [], np.zeros((2, 256))
    for row in inputs:
        gates = weights["weight_ih"] @ row + weights["weight_hh"] @ hidden
        i, f, g, o = np.split(gates + weights["bias_ih"] + weights["bias_hh"], 4)
        cell = expit(f) * cell + expit(i) * np.tanh(g)
        hidden = expit(o) * np.tanh(cell)
        expected.append(hidden)

    layer = LstmLayer.from_parameters({f"lstm.{name}_l0": array for name, array in weights.items()}, 0)
    state = layer.create_state()
    actual = np.concatenate([layer.process_sequence(part, state) for part in np.split(inputs, [7])])
    np.testing.assert_allclose(actual, expected, atol=0.02)
