"""Loading of the models and compiled kernels before a live source starts."""

import itertools

from perception.clock import to_ticks
from perception.files.sources import open_source
from perception.gallery import Gallery
from perception.locations import SAMPLES
from perception.scene.recogniser import SceneRecogniser
from perception.settings import Settings

_DURATION_TICKS = to_ticks(2.5)


def load_models(gallery: Gallery, settings: Settings | None = None) -> None:
    """Process the start of the sample clip, so that the first messages of a live source are not slow."""
    scene = SceneRecogniser(gallery, settings)
    with open_source(SAMPLES / "lobby.mp4") as source:
        for message in itertools.takewhile(lambda message: message.tick < _DURATION_TICKS, source):
            scene.process(message)
    scene.finish()
