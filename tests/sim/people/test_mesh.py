import numpy as np

from sim.people.mesh import compute_normals, skin_vertices


def test_skinning_matches_weighted_sum_of_bone_transforms():
    rng = np.random.default_rng(0)
    vertices, weights, transforms = (rng.random(shape, np.float32) for shape in ((9, 3), (9, 16), (16, 3, 4)))
    expected = np.einsum("nb,bij,nj->ni", weights, transforms, np.column_stack([vertices, np.ones(9)]))
    np.testing.assert_allclose(skin_vertices(vertices, weights, transforms), expected, rtol=1e-5)


def test_octahedron_normals_point_outward():
    vertices = np.vstack([np.eye(3), -np.eye(3)], dtype=np.float32)
    upper_triangles = np.array([(0, 1, 2), (1, 3, 2), (3, 4, 2), (4, 0, 2)], np.int32)
    lower_triangles = np.where(upper_triangles == 2, 5, upper_triangles)[:, ::-1]
    triangles = np.vstack([upper_triangles, lower_triangles], dtype=np.int32)
    np.testing.assert_allclose(compute_normals(vertices, triangles), vertices, atol=1e-6)
