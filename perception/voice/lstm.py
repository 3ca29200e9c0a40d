"""An LSTM layer for inference on streams, with its recurrent weights quantised to 8 bits.

A recurrent step is limited by memory bandwidth: as int8, 256 units' weights fit in a core's L2 cache.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import njit, types
from numba.extending import intrinsic

from perception.common.arrays import Array, Floats
from perception.contracts import Model

_WEIGHT_SCALE, _HIDDEN_SCALE = 127, 32700  # leaves room for the error of the approximate tanh
_BLOCK_LENGTH, _VECTOR_LENGTH = 128, 16


@dataclass(frozen=True, eq=False)
class LstmLayer:
    """One layer, with gates in Torch's order: input, forget, cell, output. Its size is a multiple of 128."""

    input_weights: Floats
    bias: Floats
    quantised_weights: Array
    row_scales: Floats

    @classmethod
    def from_parameters(cls, parameters: Model, index: int) -> Self:
        """Read layer `index` from the state of a `torch.nn.LSTM` named `lstm`."""
        input_weights, weights, input_bias, bias = (
            parameters[f"lstm.{name}_l{index}"] for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        steps = np.maximum(np.abs(weights).max(axis=1), 1e-9) / _WEIGHT_SCALE
        quantised_weights = np.rint(weights / steps[:, None]).astype(np.int8, order="C")
        return cls(input_weights.T, input_bias + bias, quantised_weights, steps / _HIDDEN_SCALE)

    def create_state(self) -> Floats:
        """Return the initial hidden and cell state, as (2, units)."""
        return np.zeros((2, self.quantised_weights.shape[1]), np.float32)

    def process_sequence(self, inputs: Floats, state: Floats) -> Floats:
        """Return the (steps, units) outputs for (steps, features) `inputs`, and advance `state` in place."""
        gates = inputs.astype(np.float32, copy=False) @ self.input_weights + self.bias
        return _run_recurrence(gates, self.quantised_weights, self.row_scales, state)


@intrinsic
def _compute_block_product(typing_context: Any, weights: Any, values: Any) -> Any:
    """The dot product of the first `_BLOCK_LENGTH` items of contiguous int8 `weights` and int16 `values`.

    It is portable LLVM IR that adds adjacent products, which becomes one multiply-add instruction per
    vector. The same loop in Python compiles to code that takes twice as long.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        int32 = ir.IntType(32)

        def load_vector(argument: int, start: int) -> Any:
            array_type = signature.args[argument]
            data = context.make_array(array_type)(context, builder, arguments[argument]).data
            vector_type = ir.VectorType(ir.IntType(array_type.dtype.bitwidth), _VECTOR_LENGTH)
            pointer = builder.bitcast(builder.gep(data, [int32(start)]), vector_type.as_pointer())
            return builder.sext(builder.load(pointer, align=1), ir.VectorType(int32, _VECTOR_LENGTH))

        def add_lanes(vector: Any, *lanes: range) -> Any:
            masks = (ir.Constant(ir.VectorType(int32, len(indices)), list(indices)) for indices in lanes)
            return builder.add(*(builder.shuffle_vector(vector, vector, mask) for mask in masks))

        total = ir.Constant(ir.VectorType(int32, _VECTOR_LENGTH // 2), None)
        for start in range(0, _BLOCK_LENGTH, _VECTOR_LENGTH):
            products = builder.mul(load_vector(0, start), load_vector(1, start))
            pair_sums = add_lanes(products, range(0, _VECTOR_LENGTH, 2), range(1, _VECTOR_LENGTH, 2))
            total = builder.add(total, pair_sums)
        while (count := total.type.count) > 1:
            total = add_lanes(total, range(count // 2), range(count // 2, count))
        return builder.extract_element(total, int32(0))

    return types.int32(weights, values), generate_code


# The [7/6] Padé approximant of tanh, which vectorises. Its error is below 1e-4.
@njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def _approximate_tanh(value: np.float32) -> np.float32:
    x = min(max(value, np.float32(-4.97)), np.float32(4.97))
    s = x * x
    numerator = np.float32(135135) + s * (np.float32(17325) + s * (np.float32(378) + s))
    denominator = np.float32(135135) + s * (np.float32(62370) + s * (np.float32(3150) + s * np.float32(28)))
    return x * numerator / denominator


@njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def _approximate_sigmoid(value: np.float32) -> np.float32:
    return np.float32(0.5) + np.float32(0.5) * _approximate_tanh(np.float32(0.5) * value)


# i, f, g, o = gates[t] + W h;  c = σ(f) c + σ(i) tanh(g);  h = σ(o) tanh(c)
@njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
def _run_recurrence(gates: Floats, weights: Array, row_scales: Floats, state: Floats) -> Floats:
    size = state.shape[1]
    outputs, quantised = np.empty((len(gates), size), np.float32), np.empty(size, np.int16)
    hidden, cell = state[0], state[1]
    for step in range(len(gates)):
        for unit in range(size):
            quantised[unit] = np.int16(hidden[unit] * np.float32(_HIDDEN_SCALE))
        row_gates = gates[step]
        for row in range(4 * size):
            total = 0
            for start in range(0, size, _BLOCK_LENGTH):
                total += _compute_block_product(weights[row, start:], quantised[start:])  # type: ignore[call-arg]
            row_gates[row] += np.float32(total) * row_scales[row]
        i, f, g, o = row_gates.reshape(4, size)
        for unit in range(size):
            update = _approximate_sigmoid(i[unit]) * _approximate_tanh(g[unit])
            cell[unit] = _approximate_sigmoid(f[unit]) * cell[unit] + update
        for unit in range(size):
            hidden[unit] = _approximate_sigmoid(o[unit]) * _approximate_tanh(cell[unit])
        outputs[step] = hidden
    return outputs
