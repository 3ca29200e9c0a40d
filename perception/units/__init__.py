"""Modality-independent units (the paper's dedicated processing units) and score calibration."""

COMPONENTS = {
    "unit.centred_cosine": "perception.units.centred:CentredCosine",
    "unit.cosine_templates": "perception.units.embeddings:CosineTemplates",
    "unit.nearest_neighbours": "perception.units.neighbours:NearestNeighbours",
    "unit.rbf_svm": "perception.units.svm:RbfSvm",
}
"""Import paths by stable id. Stored files name these ids, so they never change."""
