"""Train assets/face/occlusion.npz on synthetic faces: `python -m scripts.train_face_occlusion`.

Masks, sunglasses, hats, hands and other objects are drawn on the frontalised faces. Shadows, beards and
spectacle frames are drawn too, but labelled visible. Training takes about 12 minutes on one core.
"""

import math

import cv2
import numpy as np
import torch
from torch import nn

from perception.common.arrays import Floats
from perception.face.visibility import MAP_SIDE, OCCLUSION_PATH, prepare_input
from perception.face.warp import HEAD_GRID, load_frontaliser
from scripts.synthetic_faces import SEED, FaceSample, draw_noise, randomise_tones, render_samples

EXAMPLE_COUNT = 100_000
EPOCH_COUNT = 8
BATCH_SIZE = 128

SIDE_PX = HEAD_GRID.side_px
_X, _Y = np.meshgrid(*(axis.astype(np.float32) for axis in HEAD_GRID.compute_axes(SIDE_PX)))
EYE_X, EYE_Y, MOUTH_Y = 0.225, -0.24, 0.25  # on the mean shape, in face widths


def fill_shape(signed_distance: Floats, softness: float = 0.02) -> Floats:
    """Return the coverage of the region in which `signed_distance`, in face widths, is negative."""
    return np.clip(0.5 - signed_distance / softness, 0, 1)


def measure_superellipse(x: Floats, y: Floats, half_width: float, half_height: float, power: float) -> Floats:
    """Return the approximate signed distance from a superellipse at the origin."""
    radius = (abs(x / half_width) ** power + abs(y / half_height) ** power) ** (1 / power)
    return np.asarray((radius - 1) * min(half_width, half_height))


def draw_lenses(rng: np.random.Generator) -> Floats:
    """Return the signed distance from a pair of lenses."""
    x, y = abs(_X - rng.normal(0, 0.015)) - rng.uniform(0.2, 0.26), _Y - EYE_Y - rng.uniform(-0.02, 0.05)
    half_width, half_height, power = rng.uniform((0.14, 0.075, 1.9), (0.25, 0.2, 5)).tolist()
    return measure_superellipse(x, y + rng.normal(0, 0.05) * _X, half_width, half_height, power)


def draw_occluder(rng: np.random.Generator) -> tuple[Floats, bool]:
    """Return the coverage of a random occluder, and whether it is likely to be dark."""
    kind = rng.choice(6, p=(0.33, 0.27, 0.05, 0.08, 0.17, 0.1))
    x, y = _X - rng.normal(0, 0.03), _Y + rng.normal(0, 0.06) * _X
    if kind == 0:  # a mask or scarf
        top = rng.uniform(-0.17, 0.16) + rng.uniform(-0.1, 0.3) * abs(x)
        half_width = rng.uniform(0.36, 0.62) - rng.uniform(0, 0.4) * y.clip(0)
        bottom = rng.uniform(0.5, 0.85) - rng.uniform(0, 0.6) * abs(x)
        return fill_shape(np.maximum.reduce([top - y, abs(x) - half_width, y - bottom])), False
    if kind == 1:  # sunglasses
        bridge = np.maximum(abs(y - EYE_Y + 0.03) - rng.uniform(0, 0.03), abs(x) - rng.uniform(0.1, 0.55))
        return fill_shape(np.minimum(draw_lenses(rng), bridge)), True
    if kind == 2:  # a visor or a censor bar
        half_width, half_height = rng.uniform((0.38, 0.07), (0.7, 0.18)).tolist()
        return fill_shape(measure_superellipse(x, y - EYE_Y, half_width, half_height, 6)), True
    if kind == 3:  # a hat down to the brows
        return fill_shape(y - rng.uniform(-0.5, -0.32) - rng.uniform(-0.2, 0.4) * x * x), False
    angle_rad = rng.uniform(0, math.tau)
    x, y = x - rng.uniform(-0.4, 0.4), y - rng.uniform(-0.3, 0.5)
    along, across = (
        x * math.cos(angle_rad) + y * math.sin(angle_rad),
        y * math.cos(angle_rad) - x * math.sin(angle_rad),
    )
    if kind == 4:  # an object
        half_width, half_height, power = rng.uniform((0.2, 0.13, 1.5), (0.6, 0.35, 6)).tolist()
        return fill_shape(measure_superellipse(along, across, half_width, half_height, power)), False
    fingers = 0.05 * abs(np.sin(across * rng.uniform(20, 30)))  # a hand
    return fill_shape(np.maximum(abs(across) - rng.uniform(0.15, 0.3), along - fingers - 0.15)), False


def draw_material(rng: np.random.Generator, level: float) -> Floats:
    """Draw a flat, shaded, pleated or patterned surface whose mean grey value is about `level`."""
    material = np.full((SIDE_PX, SIDE_PX), level, np.float32)
    for grid_size, max_sd in ((3, 0.25), (8, 0.15), (24, 0.2)):
        if rng.random() < 0.4:
            material += (level + 30) * rng.uniform(0, max_sd) * draw_noise(grid_size, SIDE_PX, rng)
    if rng.random() < 0.4:
        angle_rad = rng.normal(0, rng.choice([0.1, 2]))
        position = _Y * math.cos(angle_rad) + _X * math.sin(angle_rad) + rng.normal(0, 0.3) * _X * _X
        stripes = abs(np.sin(position * rng.uniform(18, 60) + rng.uniform(0, 4))) ** rng.uniform(1, 12)
        material += stripes * rng.normal(-0.15, 0.2) * (level + 30)
    return material


def draw_distractors(image: Floats, rng: np.random.Generator) -> Floats:
    """Add features of real faces that are not occlusions."""
    if rng.random() < 0.3:  # spectacle frames, and a reflection in the lenses
        lenses = draw_lenses(rng)
        frames = fill_shape(abs(lenses) - rng.uniform(0, 0.018)) * rng.uniform(0.4, 1)
        image = image + frames * (255 * rng.random() ** 3 - image)
        image = image + fill_shape(lenses) * rng.uniform(0, 25) * draw_noise(10, SIDE_PX, rng)
    if rng.random() < 0.4:  # shaded eye sockets
        sockets = fill_shape(measure_superellipse(abs(_X) - EYE_X, _Y - EYE_Y, 0.15, 0.07, 2), 0.13)
        image = image * (1 - rng.uniform(0, 0.65) * sockets)
    if rng.random() < 0.25:  # a beard or moustache, dark or grey
        outline = measure_superellipse(
            _X, _Y - rng.uniform(0.2, 0.45), rng.uniform(0.2, 0.5), rng.uniform(0.07, 0.3), 2
        )
        lips = fill_shape(measure_superellipse(_X, _Y - MOUTH_Y, 0.17, 0.045, 2), 0.04)
        hair = rng.uniform(15, 210) * (1 + 0.15 * draw_noise(32, SIDE_PX, rng))
        image = image + fill_shape(outline, 0.1) * (1 - lips) * rng.uniform(0.4, 0.95) * (hair - image)
    if rng.random() < 0.25:  # teeth
        teeth = fill_shape(
            measure_superellipse(_X, _Y - MOUTH_Y, rng.uniform(0.1, 0.2), rng.uniform(0.015, 0.05), 2)
        )
        image = image + teeth * (rng.uniform(120, 255) - image)
    if rng.random() < 0.25:  # a cast shadow
        edge = rng.choice([-1, 1]) * _X + rng.normal(0, 0.3) * _Y + 0.06 * draw_noise(6, SIDE_PX, rng)
        image = image * (1 - rng.uniform(0.3, 0.85) * fill_shape(edge, rng.uniform(0.04, 0.4)))
    return np.asarray(image + rng.uniform(0, 0.1) * image * draw_noise(20, SIDE_PX, rng), np.float32)


def draw_example(image: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return a network input made from a frontalised face, and its map of occlusion."""
    image, occlusion = draw_distractors(image[:, :: rng.choice([-1, 1])], rng), np.zeros_like(image)
    skin_level = float(np.median(image[24:48, 16:48]))
    is_toned_first = rng.random() < 0.5
    image = randomise_tones(image.clip(0, 255), rng) if is_toned_first else image
    for _ in range(rng.choice(3, p=(0.45, 0.48, 0.07))):
        coverage, is_dark = draw_occluder(rng)
        level = skin_level * rng.uniform(0, 0.4) if is_dark and rng.random() < 0.8 else rng.uniform(0, 255)
        opacity = rng.uniform(0.8, 1) if is_dark and rng.random() < 0.4 else 1
        image = image + opacity * coverage * (draw_material(rng, level) - image)
        occlusion = np.maximum(occlusion, coverage)
    image = image.clip(0, 255).astype(np.float32)
    image = image if is_toned_first else randomise_tones(image, rng)
    # A smooth displacement models landmark errors, and a blur the faces of low resolution.
    columns, rows = (
        indices + rng.uniform(0.3, 1.3) * draw_noise(4, SIDE_PX, rng)
        for indices in np.indices(image.shape, np.float32)[::-1]
    )
    warped, target = (
        cv2.remap(plane.astype(np.float32), columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for plane in (image, occlusion)
    )
    blurred = cv2.GaussianBlur(warped, (0, 0), 0.3 + 2.2 * rng.random() ** 3)
    target = cv2.resize(target, (MAP_SIDE, MAP_SIDE), interpolation=cv2.INTER_AREA)
    return prepare_input(np.asarray(blurred)), np.asarray(target)


def build_network() -> nn.Sequential:
    """Build the network that `perception.face.visibility` evaluates, with batch normalisation."""
    layers: list[nn.Module] = []
    for input_count, output_count, stride in ((1, 16, 2), (16, 24, 1), (24, 32, 2), (32, 48, 2)):
        convolution = nn.Conv2d(input_count, output_count, 3, stride, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(output_count), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(768, 160), nn.ReLU(), nn.Linear(160, MAP_SIDE**2))


def train_network(inputs: torch.Tensor, targets: torch.Tensor) -> nn.Sequential:
    torch.manual_seed(SEED)
    network, batch_count = build_network(), len(inputs) // BATCH_SIZE
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=EPOCH_COUNT * batch_count)
    for epoch in range(EPOCH_COUNT):
        total_loss = 0.0
        for batch in torch.randperm(len(inputs))[: batch_count * BATCH_SIZE].view(batch_count, -1):
            loss = nn.functional.binary_cross_entropy_with_logits(network(inputs[batch]), targets[batch])
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            schedule.step()
            total_loss += loss.item()
        print(f"epoch {epoch + 1}: loss {total_loss / batch_count:.4f}", flush=True)
    return network.eval()


def export_weights(network: nn.Sequential) -> dict[str, Floats]:
    """Fold the batch normalisation into the convolutions, and lay out every layer as (inputs, outputs)."""
    layers: list[nn.Conv2d | nn.Linear] = []
    for layer, next_layer in zip(network, [*network, None][1:], strict=True):
        if isinstance(layer, nn.Conv2d) and isinstance(next_layer, nn.BatchNorm2d):
            layers.append(nn.utils.fuse_conv_bn_eval(layer, next_layer))
        elif isinstance(layer, nn.Linear):
            layers.append(layer)
    arrays = {}
    for index, layer in enumerate(layers):
        assert layer.bias is not None
        arrays[f"weights_{index}"] = layer.weight.detach().flatten(1).T.half().numpy()
        arrays[f"biases_{index}"] = layer.bias.detach().half().numpy()
    return arrays


def train_occlusion_model(samples: list[FaceSample]) -> dict[str, Floats]:
    rng, frontaliser = np.random.default_rng(SEED + 2), load_frontaliser(HEAD_GRID)
    images = [frontaliser.warp(sample.pixels, sample.face) for sample in samples]
    examples = [draw_example(images[index % len(images)], rng) for index in range(EXAMPLE_COUNT)]
    inputs, targets = (
        torch.from_numpy(np.array(arrays, np.float32)) for arrays in zip(*examples, strict=True)
    )
    return export_weights(train_network(inputs[:, None], targets.flatten(1)))


if __name__ == "__main__":
    np.savez(OCCLUSION_PATH, allow_pickle=False, **train_occlusion_model(list(render_samples())))
