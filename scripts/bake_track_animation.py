"""Convert the annotated video of assets/samples/lobby.mp4 to docs/images/track.gif.

After `track --out DIR`, run `python scripts/bake_track_animation.py DIR/annotated.mp4` in the checkout.
"""

import sys
from itertools import islice

import av
import cv2
import numpy as np
from PIL import Image

OUTPUT_PATH = "docs/images/track.gif"
SIZE_PX, FRAME_STEP, FRAME_DURATION_MS, COLOUR_COUNT = (480, 270), 2, 130, 127
MIN_CHANGE = 13  # of 255; a pixel keeps its value below this, because the GIF stores only changed pixels

if __name__ == "__main__":
    frames = []
    with av.open(sys.argv[1]) as container:
        for frame in islice(container.decode(video=0), 0, None, FRAME_STEP):
            pixels = cv2.resize(frame.to_ndarray(format="rgb24"), SIZE_PX, interpolation=cv2.INTER_AREA)
            if frames:
                is_changed = cv2.absdiff(pixels, frames[-1]).max(axis=2, keepdims=True) >= MIN_CHANGE
                pixels = np.where(is_changed, pixels, frames[-1])
            frames.append(pixels)
    key_frames = Image.fromarray(np.concatenate(frames[::10])[::2, ::2])
    palette = key_frames.quantize(COLOUR_COUNT, Image.Quantize.MAXCOVERAGE, kmeans=2)
    first, *rest = (
        Image.fromarray(pixels).quantize(palette=palette, dither=Image.Dither.NONE) for pixels in frames
    )
    first.save(OUTPUT_PATH, save_all=True, append_images=rest, duration=FRAME_DURATION_MS, loop=0)
