"""Body feature extraction from skeletons and depth images."""

COMPONENTS = {
    "body.anthropometrics": "perception.body.anthropometrics:AnthropometricPathway",
    "body.exemplars": "perception.body.exemplar_unit:ExemplarUnit",
    "body.geodesics": "perception.body.geodesics:GeodesicPathway",
    "body.silhouette": "perception.body.silhouette:SilhouettePathway",
    "body.skeleton": "perception.body.skeleton_features:SkeletonPathway",
}
"""Import paths by stable id. Stored files name these ids, so they never change."""
