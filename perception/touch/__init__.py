"""Pathways, units and networks for touch gestures on an 8x8 pressure sensor array."""

COMPONENTS = {
    "touch.discriminants": "perception.touch.units:DiscriminantUnit",
    "touch.forest": "perception.touch.units:ForestUnit",
    "touch.logistic": "perception.touch.units:LogisticUnit",
    "touch.moments": "perception.touch.pathway:MomentsPathway",
    "touch.summary": "perception.touch.pathway:SummaryPathway",
}
"""Import paths by stable id. Stored files name these ids, so they never change."""
