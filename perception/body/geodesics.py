"""The body shape feature vector of the paper's Table 3: geodesic distances over the point cloud."""

from collections.abc import Collection

import numpy as np

from perception.common.arrays import Floats, Ints
from perception.common.skeleton import compute_pair_lengths, format_lost_joints, get_joint_pairs
from perception.contracts import Extraction, Features, Pathway
from perception.observations import Depth

GEODESIC_PAIRS = get_joint_pairs("Hip* Knee*", "Spine Shoulder*", "Spine Hip*", "ShoulderRight ShoulderLeft")
_REQUIRED_JOINTS = np.unique(GEODESIC_PAIRS)
_ENDPOINTS = np.searchsorted(_REQUIRED_JOINTS, GEODESIC_PAIRS)
_CELL_SIZE_M = 0.03  # pixels are averaged into cells, because depth noise lengthens every path
_CROP_MARGIN_M = 0.12
_DEPTH_TOLERANCE_M = 0.3  # maximum distance of the body surface in front of or behind the joints
_MAX_SURFACE_DISTANCE_M = 0.3
# A path on this 16-connected grid exceeds the straight line by at most 2.8 %; with 8-connectivity, by 8.2 %.
_NEIGHBOUR_OFFSETS = np.array([(0, 1), (1, 0), (1, 1), (1, -1), (1, 2), (1, -2), (2, 1), (2, -1)])


def build_point_cloud(depth: Depth, joints_m: Floats) -> Floats:
    """Back-project the surface around `joints_m` to shape (rows, columns, 3), with NaN in empty cells."""
    x, y, z = joints_m.T
    pixels_per_m = depth.focal_px / z.mean()
    cell_px, margin_px = max(round(_CELL_SIZE_M * pixels_per_m), 1), _CROP_MARGIN_M * pixels_per_m
    centre_px = np.array(depth.centre_px[::-1])
    joints_px = centre_px + depth.focal_px * np.column_stack([-y / z, x / z])
    top, left = np.clip(joints_px.min(axis=0) - margin_px, 0, depth.depth_m.shape).astype(int)
    bottom, right = np.clip(joints_px.max(axis=0) + margin_px, 0, depth.depth_m.shape).astype(int)
    row_count, column_count = (bottom - top) // cell_px, (right - left) // cell_px
    crop = depth.depth_m[top : top + row_count * cell_px, left : left + column_count * cell_px]
    is_body = (crop > max(z.min() - _DEPTH_TOLERANCE_M, 0)) & (crop < z.max() + _DEPTH_TOLERANCE_M)
    layers = np.stack([is_body, np.where(is_body, crop, 0)])
    pixel_counts, sums_m = (
        layers.reshape(2, row_count, cell_px, column_count, cell_px).sum(axis=2).sum(axis=3)
    )
    range_m = sums_m / np.where(2 * pixel_counts >= cell_px**2, pixel_counts, np.nan)
    rays_x = (left + np.arange(column_count) * cell_px + (cell_px - 1) / 2 - centre_px[1]) / depth.focal_px
    rays_y = (top + np.arange(row_count) * cell_px + (cell_px - 1) / 2 - centre_px[0]) / depth.focal_px
    return np.stack([rays_x * range_m, -rays_y[:, None] * range_m, range_m], axis=-1)


def compute_path_lengths(cloud: Floats, cell_pairs: Ints) -> Floats:
    """Return the shortest path length between pairs of row-major cell indices; inf if disconnected."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    row_count, column_count, _ = cloud.shape
    cell_count = row_count * column_count
    padded = np.full((3, row_count + 2, column_count + 4), np.nan)
    padded[:, :row_count, 2:-2] = cloud.transpose(2, 0, 1)
    neighbours = np.array(
        [padded[:, dy : dy + row_count, dx + 2 : dx + 2 + column_count] for dy, dx in _NEIGHBOUR_OFFSETS]
    )
    edges_m = np.sqrt(((neighbours - padded[:, :row_count, 2:-2]) ** 2).sum(axis=1))
    edges_m = edges_m.reshape(len(_NEIGHBOUR_OFFSETS), -1).T
    cells, offset_indices = np.nonzero(np.isfinite(edges_m))
    row_starts = np.searchsorted(cells, np.arange(cell_count + 1))
    targets = cells + (_NEIGHBOUR_OFFSETS @ (column_count, 1))[offset_indices]
    graph = csr_array((edges_m[cells, offset_indices], targets, row_starts), shape=(cell_count, cell_count))
    sources, source_indices = np.unique(cell_pairs[:, 0], return_inverse=True)
    return np.asarray(dijkstra(graph, directed=False, indices=sources)[source_indices, cell_pairs[:, 1]])


def compute_geodesics(depth: Depth) -> Floats | None:
    """Compute the 7 distances in metres; return None if the surface does not connect the joints."""
    joints_m = depth.joints_m[_REQUIRED_JOINTS]
    cloud = build_point_cloud(depth, joints_m)
    points = cloud.reshape(-1, 3)
    valid_cells = np.flatnonzero(np.isfinite(points[:, 2]))
    if not len(valid_cells):
        return None
    joint_rays, cell_rays = joints_m / joints_m[:, 2:], points[valid_cells, :2] / points[valid_cells, 2:]
    ray_distances = (cell_rays[:, 0] - joint_rays[:, :1]) ** 2 + (cell_rays[:, 1] - joint_rays[:, 1:2]) ** 2
    cells = valid_cells[ray_distances.argmin(axis=1)]
    surface_points = joint_rays * points[cells, 2:]
    if np.linalg.norm(surface_points - points[cells], axis=1).max() > _MAX_SURFACE_DISTANCE_M:
        return None
    # Correct for snapping the joints to cell centres by the resulting change in Euclidean distance.
    geodesics_m = (
        compute_path_lengths(cloud, cells[_ENDPOINTS])
        + compute_pair_lengths(surface_points, _ENDPOINTS)
        - compute_pair_lengths(points[cells], _ENDPOINTS)
    )
    return geodesics_m if np.isfinite(geodesics_m).all() else None


class GeodesicPathway(Pathway):
    """Extract `body_geodesics`, of shape (7,), from a depth image that shows the trunk and thighs."""

    modality = "body"
    reads = Depth
    produces = ("body_geodesics",)

    def extract(self, observation: Depth, requested_features: Collection[str]) -> Extraction:
        if self.produces[0] not in requested_features:
            return Extraction()
        joints_m = observation.joints_m[_REQUIRED_JOINTS]
        if lost_count := int((~np.isfinite(joints_m).all(axis=1) | (joints_m[:, 2] < 0.1)).sum()):
            return Extraction(why=format_lost_joints(lost_count))
        geodesics_m = compute_geodesics(observation)
        if geodesics_m is None:
            return Extraction(why="gaps in the depth image of the trunk or thighs")
        return Extraction((Features(self.produces[0], geodesics_m),))
