"""The client for ROS 2. Everything happens on the node's thread, and the middleware keeps the newest image."""

from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from liveau_ros.client import QUEUE_SIZE, Outlet

_LOOK_AGAIN = 0.5  # seconds between looks at what the cameras offer


class _Subscription:
    """A subscription to the images.

    Reliable while every camera offers that. Best effort suits any camera, but loses many large images.
    """

    def __init__(self, node: Any, topic: str, kind: type, best_effort: bool) -> None:
        self._node, self._topic, self._kind, self._best_effort = node, topic, kind, best_effort
        self._current: Any = None
        self._next_look = 0.0
        self.arrived: list[Any] = []

    def match_cameras(self) -> None:
        if monotonic() < self._next_look:
            return
        self._next_look = monotonic() + _LOOK_AGAIN
        offers = {camera.qos_profile.reliability for camera in self._node.get_publishers_info_by_topic(self._topic)}
        reliable = offers == {ReliabilityPolicy.RELIABLE} and not self._best_effort
        wanted = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        if self._current is not None:
            if self._current.qos_profile.reliability == wanted:
                return
            self._node.destroy_subscription(self._current)
        quality = QoSProfile(depth=1, reliability=wanted)
        self._current = self._node.create_subscription(self._kind, self._topic, self._keep, quality)

    def _keep(self, image: Any) -> None:
        self.arrived.append(image)


class Ros2Client:
    def __init__(self, arguments: list[str]) -> None:
        try:
            # rclpy's own signal handler would close the publishers before the node has said that no face is left.
            rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:
            raise ValueError(" ".join(str(error).split())) from error
        if stray := rclpy.utilities.remove_ros_args(arguments)[1:]:
            raise ValueError(f"{stray[0]} is not an argument: try --ros-args -r image:=TOPIC -p NAME:=VALUE, or --ros1")
        self._node, self._executor = rclpy.create_node("liveau"), SingleThreadedExecutor()
        self._executor.add_node(self._node)

    def info(self, line: str) -> None:
        self._node.get_logger().info(line)

    def warning(self, line: str) -> None:
        self._node.get_logger().warning(line)

    def parameter(self, name: str, default: Any, description: str) -> Any:
        descriptor = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
        return self._node.declare_parameter(name, default, descriptor).value

    def resolve(self, topic: str) -> str:
        return str(self._node.resolve_topic_name(topic))

    def subscribe(self, topic: str, kind: type, best_effort: bool) -> None:
        self._images = _Subscription(self._node, topic, kind, best_effort)

    def newest_image(self, timeout: float) -> Any | None:
        self._images.match_cameras()
        self._executor.spin_once(timeout)
        return self._images.arrived.pop() if self._images.arrived else None

    def listen(self, topic: str, kind: type, hear: Callable[[Any], None]) -> None:
        self._node.create_subscription(
            kind, topic, hear, QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        )

    def nanoseconds(self, stamp: Any) -> int:
        return int(stamp.sec * 10**9 + stamp.nanosec)

    def advertise(self, topic: str, kind: type) -> Outlet:
        publisher = self._node.create_publisher(kind, topic, QUEUE_SIZE)
        close = partial(self._node.destroy_publisher, publisher)
        return Outlet(publisher.publish, publisher.get_subscription_count, close)

    def serve(self, name: str, answer: Callable[[], tuple[bool, str]]) -> None:
        def respond(_request: Any, response: Any) -> Any:
            response.success, response.message = answer()
            return response

        self._node.create_service(Trigger, f"~/{name}", respond)

    def is_running(self) -> bool:
        return bool(rclpy.ok())

    def close(self) -> None:
        self._executor.shutdown()
        self._node.destroy_node()
        rclpy.try_shutdown()
