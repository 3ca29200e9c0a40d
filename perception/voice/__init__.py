"""Speaker recognition: voice activity detection, feature extraction and scoring."""

COMPONENTS = {
    "voice.format1_statistics": "perception.voice.statistics:StatisticsPathway",
    "voice.fusion": "perception.voice.learned:BoundedFusionUnit",
    "voice.gmm_ubm": "perception.voice.paper:GmmUbm",
    "voice.mfcc": "perception.voice.paper:MfccPathway",
    "voice.onnx": "perception.voice.onnx_pathway:OnnxSpeakerPathway",
    "voice.resemblyzer": "perception.voice.learned:ResemblyzerPathway",
    "voice.statistics": "perception.voice.pathway:SpeakerPathway",
    "voice.supervectors": "perception.voice.unit:SpeakerUnit",
}
"""Import paths by stable id. Stored files name these ids, so they never change."""
