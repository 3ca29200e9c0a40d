"""Simulation of one episode: the robot's route, the people's scripts and the sensor readings."""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np

from perception.clock import to_ticks
from perception.common.arrays import Floats
from sim.people.human_model import HumanModel
from sim.people.population import Person
from sim.randomness import create_rng
from sim.robot.pioneer import Pioneer
from sim.robot.range_sensors import LASER, SONARS
from sim.scenario.distributions import draw_value
from sim.scenario.microphone import Acoustics
from sim.scenario.schema import Scenario
from sim.world.actor import Actor
from sim.world.environment import Phase, ProcessGenerator, SimulationEnvironment
from sim.world.floor_plan import FloorPlan, build_floor_plan, get_room_volume
from sim.world.outages import OutageSchedule
from sim.world.physics import PhysicsWorld
from sim.world.scene import NO_TRACK, Light, Reading, Scene
from sim.world.sensor_registry import SensorStream, TrackContext, create_sensor_streams, create_sign_sensor
from sim.world.trace import POSE_COLUMNS, Trace
from sim.world.waypoint_follower import WaypointFollower

_TRACE_PERIOD_TICKS = to_ticks(0.1)
_MAX_STREAMS_PER_TRACK = 10


def play(
    scenario: Scenario, key: tuple[int, ...], people: Sequence[Person], sink: Callable[[Reading], None]
) -> Trace:
    """Simulate one episode, and pass each sensor reading to a callback.

    Parameters
    ----------
    scenario : Scenario
        The world and its sensors. Only the sensors that `scenario.perception.modalities` requires are run.
    key : tuple of int
        Identifies the episode. Together with `scenario.seed`, it determines every random draw.
    people : sequence of Person
        One person per role of `scenario.world.cast`. `people[i]` has role i and track i.
    sink : callable
        Called with each `Reading` in tick order. Within a tick, signs (track -1) come first, followed by
        each track's camera, skeleton, depth, microphone and skin. Readings are not retained.

    Returns
    -------
    Trace
        Ground-truth poses, onsets and events.

    Raises
    ------
    InputError
        If PyBullet is not installed.
    """
    return _Episode(scenario, key, people, sink).run()


@lru_cache(maxsize=2)
def _build_physics(floor_plan: FloorPlan, person_count: int, thread_id: int) -> tuple[PhysicsWorld, Pioneer]:
    """Build the physics world and the robot. Cached per thread, as it is slower than most episodes."""
    physics = PhysicsWorld(floor_plan, person_count=person_count)
    return physics, Pioneer(physics.client)


class _Episode:
    """The state and the SimPy processes of one call to `play`."""

    def __init__(
        self,
        scenario: Scenario,
        key: tuple[int, ...],
        people: Sequence[Person],
        sink: Callable[[Reading], None],
    ) -> None:
        self._scenario, self._key, self._people, self._sink = scenario, key, people, sink
        self._create_rng = partial(create_rng, scenario.seed, *key)
        self._environment = SimulationEnvironment()
        self._last_tick = to_ticks(scenario.duration)
        world = scenario.world
        floor_plan = build_floor_plan(world.building)
        self._physics, self._base = _build_physics(floor_plan, len(people), threading.get_ident())
        self._outages = OutageSchedule(scenario.sensors.outages, partial(self._create_rng, "outage"))
        light, rng = world.light, self._create_rng("light")
        distributions = (light.level, light.azimuth, light.elevation, light.directional)
        self._light = Light(*(draw_value(distribution, rng) for distribution in distributions))
        rng = self._create_rng("acoustics")
        self._acoustics = Acoustics(**{name: draw_value(value, rng) for name, value in world.acoustics})
        self._ranging_rng = self._create_rng("ranging")
        self._follower = WaypointFollower(
            world.robot,
            self._base,
            self._environment,
            self._create_rng("robot"),
            scan_obstacles=self._scan_obstacles,
            on_progress=self._check_onset_triggers,
        )
        self._actors = [
            Actor(
                name,
                role,
                self._environment,
                self._create_rng("actor", track),
                stature_m=person.stature_m,
                get_robot_state=lambda: self._base.state,
            )
            for track, ((name, role), person) in enumerate(zip(world.cast.items(), people, strict=True))
        ]
        self._pending_actors = dict(enumerate(self._actors))
        self._onset_ticks: dict[int, int] = {}
        self._cached_scene: Scene | None = None

    def run(self) -> Trace:
        environment, last_tick = self._environment, self._last_tick
        ticks = np.append(np.arange(0, last_tick, _TRACE_PERIOD_TICKS), last_tick)
        robot_poses = np.empty((len(ticks), 6))  # ground truth, then odometry
        person_poses = np.empty((len(self._actors), len(ticks), len(POSE_COLUMNS)))
        environment.start_process(self._follower.follow_route(), Phase.ROBOT)
        environment.start_process(self._sample_signs(), Phase.SIGNS)
        environment.start_process(self._record_poses(ticks.tolist(), robot_poses, person_poses), Phase.TRACE)
        environment.run(until=last_tick + 1)
        events = environment.event_log + self._outages.list_events(last_tick)
        for track, actor in enumerate(self._actors):
            if track not in self._onset_ticks:
                events.append((last_tick, f"the episode ends before the robot meets {actor.name}"))
        events.sort(key=lambda event: event[0])
        onset_ticks = np.array(
            [self._onset_ticks.get(track, last_tick) for track in range(len(self._actors))]
        )
        return Trace(onset_ticks, ticks, robot_poses[:, :3], robot_poses[:, 3:], person_poses, tuple(events))

    def _check_onset_triggers(self, waypoint_name: str | None) -> None:
        """Start every pending encounter that the robot's position or `waypoint_name` triggers."""
        robot, rooms = self._base.state, self._scenario.world.building.rooms
        for track, actor in list(self._pending_actors.items()):
            onset = actor.role.onset
            if onset.door:
                is_triggered = rooms[onset.door].contains(robot.x_m, robot.y_m)
            else:
                is_triggered = onset.stop in (None, waypoint_name)
            if is_triggered:
                del self._pending_actors[track]
                self._environment.start_process(self._run_encounter(track), Phase.PEOPLE, track)

    def _run_encounter(self, track: int) -> ProcessGenerator:
        """Wait for the onset delay, start the track's sensor streams, and run its script."""
        scenario, environment = self._scenario, self._environment
        actor, person = self._actors[track], self._people[track]
        yield environment.wait_seconds(draw_value(actor.role.onset.after, self._create_rng("onset", track)))
        self._onset_ticks[track] = environment.tick
        environment.log_event(f"the encounter with {actor.name} begins")
        human_model, pose = HumanModel(person, self._create_rng("figure", track)), actor.compute_pose()
        last_tick = min(environment.tick + to_ticks(actor.role.sensed_for), self._last_tick)
        context = TrackContext(
            sensors=scenario.sensors,
            actor=actor,
            person=person,
            room=get_room_volume(scenario.world.building, pose.x_m, pose.y_m),
            acoustics=self._acoustics,
            seed=scenario.seed,
            episode_key=self._key,
            track=track,
        )
        streams = create_sensor_streams(scenario.perception.modalities, context)
        for priority, stream in enumerate(streams, start=track * _MAX_STREAMS_PER_TRACK):
            process = self._sample_stream(stream, track, human_model, last_tick)
            environment.start_process(process, Phase.SENSORS, priority)
        yield from actor.run_script()

    def _sample_stream(
        self, stream: SensorStream, track: int, human_model: HumanModel, last_tick: int
    ) -> ProcessGenerator:
        for timeout in self._environment.iterate_periodic_timeouts(stream.period_s, last_tick=last_tick):
            yield timeout
            if not self._report_outage(stream.sensor, track):
                self._sink(stream.read(self._get_scene(track, human_model)))

    def _get_scene(self, track: int, human_model: HumanModel) -> Scene:
        """Return the track's current scene. Its streams run consecutively in a tick and share one object."""
        tick, physics, actor = self._environment.tick, self._physics, self._actors[track]
        scene = self._cached_scene
        if scene is None or (scene.tick, scene.track) != (tick, track):
            proxies = tuple(other.create_collision_proxy() for other in self._actors if other is not actor)
            physics.set_person_proxies(proxies)
            scene = self._cached_scene = Scene(
                tick,
                track,
                human_model,
                actor.compute_pose(),
                self._base.state,
                self._light,
                physics.floor_plan.boxes + proxies,
                physics.check_occlusion,
            )
        return scene

    def _sample_signs(self) -> ProcessGenerator:
        sensors, environment = self._scenario.sensors, self._environment
        sensor = create_sign_sensor(
            sensors.camera, self._physics, self._create_rng("signs"), lux=self._light.lux
        )
        for timeout in environment.iterate_periodic_timeouts(
            1 / sensors.signs.rate, last_tick=self._last_tick
        ):
            yield timeout
            if not self._report_outage("signs", NO_TRACK):
                self._update_person_proxies()
                for reading in sensor.read_signs(environment.tick, self._base.state):
                    self._sink(reading)

    def _report_outage(self, sensor: str, track: int) -> bool:
        """If `sensor` has an outage at the current tick, emit a failed reading and return True."""
        tick = self._environment.tick
        failure_reason = self._outages.get_failure_reason(sensor, tick)
        if failure_reason:
            self._sink(Reading(sensor, tick, track, None, failure_reason))
        return bool(failure_reason)

    def _update_person_proxies(self) -> None:
        self._physics.set_person_proxies([actor.create_collision_proxy() for actor in self._actors])

    def _scan_obstacles(self) -> Floats:
        self._update_person_proxies()
        cast_rays, robot, rng = self._physics.cast_rays, self._base.state, self._ranging_rng
        return np.concatenate(
            [
                sensor.compute_echo_points(sensor.measure_ranges(cast_rays, robot, rng))
                for sensor in (LASER, SONARS)
            ]
        )

    def _record_poses(self, ticks: list[int], robot_poses: Floats, person_poses: Floats) -> ProcessGenerator:
        for index, tick in enumerate(ticks):
            yield self._environment.timeout(tick - self._environment.tick)
            state = self._base.state
            robot_poses[index] = (state.x_m, state.y_m, state.heading_rad, *self._base.odometry)
            poses = [actor.compute_pose() for actor in self._actors]
            person_poses[:, index] = [[getattr(pose, column) for column in POSE_COLUMNS] for pose in poses]
