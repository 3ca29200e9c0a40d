format: 1
name: exp2_body_first
description: A person walks toward the parked robot from 4 m. The body is seen first and the face later.
seed: 1
trials: 1
duration: 5.0
deadline: 4.0
population: {seed: 0, size: 4, subjects: 3, strangers: 0, visitors: 0.0, faces: null, voices: null, bodies: 
    null, face_spread: 1.0, body_spread: 1.0, daily_change: 1.0}
world:
  building:
    rooms:
      robotics:
        x: [0.0, 7.0]
        y: [0.0, 8.0]
        door: {wall: south, offset: 0.0, width: 1.0}
        sign: {size: 0.2, height: 1.4, posted: true, text: null}
        residents: 8
    corridor:
      x: [0.0, 7.0]
      y: [-3.0, 0.0]
    furniture:
      bench:
        at: [0.5, 4.5]
        size: [0.8, 4.0, 0.9]
        heading: 0.0
        lift: 0.0
        colour: [0.55, 0.42, 0.3]
      cabinet:
        at: [5.2, 7.7]
        size: [1.6, 0.5, 1.9]
        heading: 0.0
        lift: 0.0
        colour: [0.45, 0.5, 0.55]
    posters: {}
    height: 2.8
  light:
    level:
      uniform: [250.0, 600.0]
      normal: null
      choice: null
    azimuth:
      uniform: [-3.141592653589793, 3.141592653589793]
      normal: null
      choice: null
    elevation:
      uniform: [0.5235987755982988, 1.2217304763960306]
      normal: null
      choice: null
    directional:
      uniform: [0.2, 0.5]
      normal: null
      choice: null
  acoustics:
    reverberation: 0.45
    noise:
      uniform: [35.0, 45.0]
      normal: null
      choice: null
    speech: 62.0
  robot:
    at: [3.5, 1.0]
    heading: 1.5707963267948966
    speed: 0.7
    turn_rate: 1.5
    keep_clear: 0.4
    route: []
    laps: 1
  cast:
    subject:
      room: robotics
      start:
        at:
        - uniform: [3.1, 3.9]
          normal: null
          choice: null
        - 5.0
        heading: -1.5707963267948966
        seated: false
        head:
          at: robot
          yaw:
            uniform: null
            normal: [0.0, 0.10471975511965978]
            choice: null
          pitch:
            uniform: null
            normal: [0.0, 0.06981317007977318]
            choice: null
          roll: 0.0
          smile:
            uniform: [0.0, 0.5]
            normal: null
            choice: null
          sway: 0.035
      onset: {stop: null, door: null, after: 0.0}
      sensed_for: 30.0
      script:
      - wait:
          uniform: [0.2, 0.5]
          normal: null
          choice: null
      - walk:
        - uniform: [3.3, 3.7]
          normal: null
          choice: null
        - uniform: [2.1, 2.4]
          normal: null
          choice: null
        speed:
          uniform: [0.9, 1.4]
          normal: null
          choice: null
      - {turn: 0.0, relative_to: robot, over: 0.8}
sensors:
  camera: {rate: 5.0, columns: 1328, rows: 1048, fov: 1.4835298641951802, height: 1.45, tilt: 0.0, blur: 0.6, 
      longest_exposure: 0.03333333333333333, sensitivity: 150.0, full_well: 8000.0, read_noise: 8.0, 
      whole_frame: false}
  kinect:
    skeleton_rate: 5.0
    depth_rate: 2.0
    height: 0.9
    tilt: 0.0
    min_range: 0.8
    max_range: 4.2
    depth_noise: 1.0
    tracker: {bias: 1.0, jitter: 1.0}
  microphone: {chunk: 0.25, height: 1.4, directivity: 0.63, self_noise: 14.0, enrolment_strings: 11}
  skin:
    rate: 54.0
    chunk: 0.25
    reach: 1.0
    covers: [none, short, long, fur]
    noise: 0.8
    style_spread: 1.0
    gestures: null
    teachers: 10
    lessons: 4
    recordings: null
  signs: {rate: 2.0}
  outages: {}
perception:
  preset: paper
  modalities: [body]
  expected: []
  methods: {}
  pathways: {}
  units: {}
  strangers: 0.5
  binder:
    model: lif
    code: paper
    engine: exact
    threshold: 0.9
    floor: 0.6
    memory: 20.0
    noise: 5.0000000000000004e-08
    weights: {face: 4.5e-06, body: 3e-06, voice: 2e-06, other: 2e-06}
    spike_window: 0.15
    span: 15.0
    membrane: {resistance: 1000000.0, capacitance: 5e-08, synapse: 0.003, weight: 1.5e-06, v_init: 0.08}
    recency: 0.8
    wait: 2.0
    fusion: {face: 1.0, body: 1.0, voice: 1.0, other: 1.0}
  topdown: {qr: true, visitors: 0.1, shortlist: null, widen_after: 1.5, patience: 3.0, feature_margin: 0.0, 
      relax: 0.6, urgency: 0.0}
  costs:
    machine: AMD EPYC, 2 cores, Linux, Python 3.11.7
    pathways: {body_anthropometrics: 1e-06, body_geodesics: 1e-06, face_paper: 0.002616, touch_geometric: 
        0.000391, voice_paper: 0.000453, body_build: 1e-06, body_girth: 1e-06, face_adaptive: 0.002621, 
        touch_watch: 0.001885, voice_adaptive: 0.000469}
    features: {body_anthropometrics: 8.2e-05, body_geodesics: 0.001041, face_geometry: 1.8e-05, face_gabor: 
        0.000474, touch_moments: 0.0, voice_mfcc: 0.000119, body_build: 0.000134, body_girth: 0.000735, 
        face_texture: 0.000837, touch_summary: 0.0, voice_statistics: 0.000317}
    units:
      body_anthropometrics_svm: {fixed: 4.2e-05, per_candidate: 0.0}
      body_geodesics_svm: {fixed: 3.3e-05, per_candidate: 1e-08}
      face_geometry_svm: {fixed: 3.4e-05, per_candidate: 1e-08}
      face_gabor_l2: {fixed: 0.000121, per_candidate: 0.0}
      face_gabor_mahalanobis: {fixed: 0.000125, per_candidate: 3e-08}
      face_gabor_cosine: {fixed: 0.000119, per_candidate: 3e-08}
      touch_regression: {fixed: 0.000117, per_candidate: 0.0}
      voice_gmm: {fixed: 0.000893, per_candidate: 1.02e-06}
      body_build: {fixed: 0.000272, per_candidate: 2.21e-06}
      body_girth: {fixed: 0.000234, per_candidate: 5.7e-07}
      face_texture_cosine: {fixed: 4.7e-05, per_candidate: 2e-08}
      touch_discriminants: {fixed: 0.000135, per_candidate: 0.0}
      touch_logistic: {fixed: 0.000119, per_candidate: 0.0}
      touch_forest: {fixed: 0.00031, per_candidate: 0.0}
      voice_supervector: {fixed: 0.00086, per_candidate: 1.54e-06}
expect:
  rank1: {at_least: 0.7000000000000001, at_most: null}
  correct: null
  misidentified: null
  rejected: null
  undecided: null
  stranger_named: null
  latency_mean: {at_most: 3.5}
  latency_p95: null
  tolerance: {rates: 0.03, latency: 0.1}
