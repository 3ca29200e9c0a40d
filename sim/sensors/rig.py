"""The robot's sensor rig: the stream factories that `sim.world.sensor_registry` lists.

Each factory imports its sensor, so an episode loads only the sensors that it uses.
"""

from sim.world.sensor_registry import SensorStream, TrackContext


def create_camera_streams(context: TrackContext) -> list[SensorStream]:
    from sim.sensors.camera import Camera

    settings = context.sensors.camera
    camera = Camera(settings, context.create_rng("camera"))
    return [SensorStream("camera", 1 / settings.rate, camera.read_frame)]


def create_kinect_streams(context: TrackContext) -> list[SensorStream]:
    from sim.sensors.kinect import Kinect

    settings = context.sensors.kinect
    kinect = Kinect(settings, context.create_rng("kinect"))
    return [
        SensorStream("skeleton", 1 / settings.skeleton_rate, kinect.read_skeleton),
        SensorStream("depth", 1 / settings.depth_rate, kinect.read_depth),
    ]


def create_microphone_streams(context: TrackContext) -> list[SensorStream]:
    from sim.sensors.microphone import Microphone

    settings, rng = context.sensors.microphone, context.create_rng("microphone")
    microphone = Microphone(settings, context.acoustics, context.person, rng, context.room)
    context.actor.on_speech = microphone.schedule_speech
    return [SensorStream("microphone", settings.chunk, microphone.read_chunk)]


def create_skin_streams(context: TrackContext) -> list[SensorStream]:
    from sim.people.touches import select_gesture
    from sim.sensors.skin import Skin

    settings = context.sensors.skin
    gesture = select_gesture(settings, context.episode_key, context.track)
    skin = Skin(settings, context.person, gesture, context.create_rng("skin"))
    context.actor.on_touch = skin.schedule_touch
    return [SensorStream("skin", settings.chunk, skin.read_chunk)]
