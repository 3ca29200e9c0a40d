"""Face detection, alignment and feature extraction."""

COMPONENTS = {
    "face.dlib": "perception.face.learned:DlibPathway",
    "face.onnx": "perception.face.learned:OnnxPathway",
    "face.paper": "perception.face.paper:PaperPathway",
    "face.texture": "perception.face.adaptive:TexturePathway",
    "face.texture_format_1": "perception.face.adaptive:Format1TexturePathway",
}
"""Import paths by stable id. Stored files name these ids, so they never change."""
