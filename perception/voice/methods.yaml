paper:
  pathways:
    voice_paper: {use: voice.mfcc}
  units:
    voice_gmm: {use: voice.gmm_ubm, feature: voice_mfcc}

adaptive:
  pathways:
    voice_adaptive: {use: voice.statistics}
  units:
    voice_supervector: {use: voice.supervectors, feature: voice_statistics}

resemblyzer:
  pathways:
    voice_learned: {use: voice.resemblyzer}
  units:
    voice_fusion: {use: voice.fusion, feature: voice_resemblyzer}

learned:
  pathways:
    voice_onnx: {use: voice.onnx}
  units:
    voice_onnx_cosine: {use: unit.cosine_templates, feature: voice_onnx_embedding}
