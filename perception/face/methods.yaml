# `typical` is the prior on genuine and impostor raw scores, which dominates in small galleries.
paper:
  pathways:
    face_paper: {use: face.paper}
  units:
    face_geometry_svm: {use: unit.rbf_svm, feature: face_geometry}
    face_gabor_l2:
      use: unit.nearest_neighbours
      feature: face_gabor
      options: {measure: l2}
    face_gabor_mahalanobis:
      use: unit.nearest_neighbours
      feature: face_gabor
      options: {measure: mahalanobis}
    face_gabor_cosine:
      use: unit.nearest_neighbours
      feature: face_gabor
      options: {measure: cosine}

adaptive:
  pathways:
    face_adaptive: {use: face.texture}
  units:
    face_texture_cosine:
      use: unit.centred_cosine
      feature: face_texture
      options: {typical: {genuine: 0.36, impostor: 0, sd: 0.07}}

sface: &sface
  pathways:
    face_sface: {use: face.onnx}
  units:
    face_sface_cosine:
      use: unit.cosine_templates
      feature: face_sface
      options: {correlation: 0.9}

learned: *sface

dlib:
  pathways:
    face_dlib: {use: face.dlib}
  units:
    face_dlib_cosine:
      use: unit.cosine_templates
      feature: face_dlib
      options: {correlation: 0.9}
