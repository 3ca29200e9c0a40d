import numpy as np

from sim.sensors import scanline


def test_shading_interpolates_lighting_and_texture_coordinates_barycentrically():
    screen = np.array([(0, 0, 1), (0, 8, 1), (8, 0, 1)], np.float32)
    triangles, primitive_ids = np.array([(0, 1, 2)], np.int32), np.full((9, 9), -1, np.int32)
    scanline.rasterise_triangles(screen, triangles, np.zeros((9, 9), np.float32), primitive_ids)
    lighting = np.eye(3, 4, dtype=np.float32)  # one red, one green and one blue vertex
    textures = np.full((1, 9, 9, 3), 255, np.uint8)
    textures[0, 4, 2] = 51
    palette = np.full((1, 3), 0.3, np.float32)
    materials = np.zeros(1, np.uint8), screen[None, :, :2] / 8, textures
    radiance = scanline.shade_pixels(primitive_ids, 1, 1, palette, screen, triangles, lighting, *materials)
    np.testing.assert_allclose(radiance[1, 2], (5 / 8, 1 / 8, 2 / 8), atol=1e-6)
    np.testing.assert_allclose(radiance[4, 2], np.multiply((2 / 8, 4 / 8, 2 / 8), 0.2**2), atol=1e-6)
    np.testing.assert_allclose(radiance[8, 8], 0.3)
