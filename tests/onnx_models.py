"""Small ONNX models that stand in for face and speaker embedders."""

from onnx import TensorProto, helper, save


def save_model(path, input_shape, operations):
    """Save a chain of operations, each a type and its attributes, and return `path`."""
    nodes = [
        helper.make_node(operation, [f"x{index}"], [f"x{index + 1}"], **attributes)
        for index, (operation, attributes) in enumerate(operations)
    ]
    inputs = [helper.make_tensor_value_info("x0", TensorProto.FLOAT, input_shape)]
    outputs = [helper.make_tensor_value_info(f"x{len(nodes)}", TensorProto.FLOAT, None)]
    graph = helper.make_graph(nodes, "test", inputs, outputs)
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=9), path)
    return path


def save_face_model(path):
    """Save a model whose embedding is a 14 × 14 thumbnail."""
    return save_model(path, (1, 3, 112, 112), [("AveragePool", {"kernel_shape": [8, 8], "strides": [8, 8]})])


def save_speaker_model(path):
    """Save a model whose embedding is the peak of every mean-normalised band."""
    return save_model(path, (1, "frames", 80), [("ReduceMax", {"axes": [1]})])
