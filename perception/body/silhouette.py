"""Width profile of a standing person's silhouette in a depth image."""

from collections.abc import Collection

import numpy as np

from perception.body.covariates import FLEXION_SLICE, compute_covariates
from perception.common.arrays import Floats
from perception.common.skeleton import TRUNK, get_joint_indices
from perception.contracts import Extraction, Features, Pathway
from perception.observations import Depth

BAND_EDGES_M = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1.0, 1.2])
"""Distances below the crown that bound the horizontal bands, from the head to the thighs."""

_HEAD = get_joint_indices("Head")[0]
_SEGMENTATION_RADIUS_M = 0.4  # maximum offset of a body pixel from the trunk, along x and along z
_MAX_CROWN_OFFSET_M = 0.3  # above the Head joint
_CROWN_AREA_M2 = 5e-4  # silhouette area above the crown, which makes it robust to outlier pixels
_MAX_FLEXION = 0.25
_MAX_OCCLUDED_FRACTION = 0.1


def compute_band_widths(depth: Depth) -> Floats | None:
    """Compute the mean width of each band in metres; return None if the crown cannot be located.

    A band that is occluded or out of frame is NaN.
    """
    trunk_x, _, trunk_z = depth.joints_m[TRUNK].mean(axis=0)
    rows, columns = np.nonzero((depth.depth_m > 0) & (depth.depth_m < trunk_z + _SEGMENTATION_RADIUS_M))
    z = depth.depth_m[rows, columns]
    is_occluder = z < trunk_z - _SEGMENTATION_RADIUS_M
    pixel_size_m = np.where(is_occluder, trunk_z, z) / depth.focal_px  # occluders are projected onto the body
    x, y = (columns - depth.centre_px[0]) * pixel_size_m, (depth.centre_px[1] - rows) * pixel_size_m
    is_near_trunk = abs(x - trunk_x) < _SEGMENTATION_RADIUS_M
    is_body = is_near_trunk & ~is_occluder
    # np.nonzero is row-major, so the pixels are ordered from the top down.
    heights_m, areas_m2 = y[is_body], pixel_size_m[is_body] ** 2
    crown_index = np.searchsorted(np.cumsum(areas_m2), _CROWN_AREA_M2)
    if crown_index == len(areas_m2) or rows[is_body][0] == 0:
        return None
    crown_y_m = heights_m[crown_index]
    if not 0 < crown_y_m - depth.joints_m[_HEAD, 1] < _MAX_CROWN_OFFSET_M:
        return None
    below_crown_m = crown_y_m - y
    visible_m2, occluded_m2 = (
        np.histogram(below_crown_m[mask], BAND_EDGES_M, weights=pixel_size_m[mask] ** 2)[0]
        for mask in (is_body, is_near_trunk & is_occluder)
    )
    frame_bottom_m = (depth.centre_px[1] - len(depth.depth_m)) * trunk_z / depth.focal_px
    is_in_frame = crown_y_m - BAND_EDGES_M[1:] > frame_bottom_m
    is_valid = (occluded_m2 < _MAX_OCCLUDED_FRACTION * visible_m2) & is_in_frame
    return np.where(is_valid, visible_m2 / np.diff(BAND_EDGES_M), np.nan)


class SilhouettePathway(Pathway):
    """Extract `body_girth`, of shape (16,): the covariates followed by 9 band widths.

    The widths are independent of skeleton tracking errors, but depend on clothing.
    """

    modality = "body"
    reads = Depth
    produces = ("body_girth",)

    def extract(self, observation: Depth, requested_features: Collection[str]) -> Extraction:
        if self.produces[0] not in requested_features:
            return Extraction()
        if not np.isfinite(observation.joints_m[[*TRUNK, _HEAD]]).all():
            return Extraction(why="the head or trunk is lost")
        covariates = compute_covariates(observation.joints_m)
        if covariates[FLEXION_SLICE].max() > _MAX_FLEXION:
            return Extraction(why="not standing")
        widths_m = compute_band_widths(observation)
        if widths_m is None or np.isnan(widths_m).all():
            return Extraction(why="no clear outline in the depth image")
        return Extraction((Features(self.produces[0], np.concatenate([covariates, widths_m])),))
