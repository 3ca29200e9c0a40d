# Percept Twin settings. Seconds that perception takes. CRC-32 fb54639e
format: 1
perception:
  costs:
    machine: AMD EPYC, 2 cores, Linux, Python 3.14.8
    pathways: {body_anthropometrics: 0.0, body_geodesics: 0.0, face_paper: 0.003915, touch_geometric: 0.000483,
      voice_paper: 0.000547, body_build: 1e-06, body_girth: 1e-06, face_adaptive: 0.005232, touch_watch: 
        0.003514, voice_adaptive: 0.008284}
    features: {body_anthropometrics: 7.2e-05, body_geodesics: 0.001281, face_geometry: 0.000905, face_gabor: 
        0.001973, touch_moments: 0, voice_mfcc: 0.000323, body_build: 0.00027, body_girth: 0.001264, 
        face_texture: 0.005757, touch_summary: 0.000551, voice_statistics: 0.001003}
    units:
      body_anthropometrics_svm: {fixed: 4.3e-05, per_candidate: 1e-08}
      body_geodesics_svm: {fixed: 3.3e-05, per_candidate: 2e-08}
      face_geometry_svm: {fixed: 3.4e-05, per_candidate: 2e-08}
      face_gabor_l2: {fixed: 0.000127, per_candidate: 0.0}
      face_gabor_mahalanobis: {fixed: 0.000133, per_candidate: 0.0}
      face_gabor_cosine: {fixed: 0.000123, per_candidate: 0.0}
      touch_regression: {fixed: 0.000185, per_candidate: 0.0}
      voice_gmm: {fixed: 0.001563, per_candidate: 1.46e-06}
      body_build: {fixed: 0.000416, per_candidate: 9.2e-07}
      body_girth: {fixed: 0.000346, per_candidate: 1.6e-06}
      face_texture_cosine: {fixed: 0.000342, per_candidate: 5.4e-07}
      touch_discriminants: {fixed: 0.000321, per_candidate: 0.0}
      touch_logistic: {fixed: 0.000302, per_candidate: 0.0}
      touch_forest: {fixed: 0.000663, per_candidate: 0.0}
      voice_supervector: {fixed: 0.004111, per_candidate: 9.9e-07}
