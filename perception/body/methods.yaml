paper:
  pathways:
    body_anthropometrics: {use: body.anthropometrics}
    body_geodesics: {use: body.geodesics}
  units:
    body_anthropometrics_svm: {use: unit.rbf_svm, feature: body_anthropometrics}
    body_geodesics_svm: {use: unit.rbf_svm, feature: body_geodesics}

adaptive:
  pathways:
    body_build: {use: body.skeleton}
    body_girth: {use: body.silhouette}
  units:
    body_build:
      use: body.exemplars
      feature: body_build
      # The rigid measurements are the 19 bones and 7 spans of the trunk.
      options: {rigid: 26, correlation: 0.55, typical: {genuine: 4, impostor: -9, sd: 7}}
    body_girth:
      use: body.exemplars
      feature: body_girth
      options: {correlation: 0.8, typical: {genuine: 2, impostor: -5, sd: 5}}
