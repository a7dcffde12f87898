"""The client for ROS 1. rospy's threads drain the connection, so that no backlog forms in it."""

from collections import deque
from collections.abc import Callable
from threading import Condition
from typing import Any

import rospy
from std_srvs.srv import Trigger

from liveau import InputError
from liveau_ros.client import QUEUE_SIZE, Outlet

_READ_BYTES = 2**24  # rospy's 64 kB would take many reads for each image
_REP_155_NAMES = {"crop_width": "/humans/faces/width", "crop_height": "/humans/faces/height"}


class Ros1Client:
    def __init__(self, arguments: list[str]) -> None:
        if stray := rospy.myargv(arguments)[1:]:
            raise ValueError(f"{stray[0]} is not an argument: try image:=TOPIC _NAME:=VALUE")
        try:
            rospy.get_master().getPid()
        except OSError as error:
            raise InputError(f"no ROS master answers ({error}): start roscore, or set ROS_MASTER_URI") from error
        rospy.init_node("liveau", arguments, disable_signals=True)
        self._arrived: deque[Any] = deque(maxlen=1)
        self._arrival = Condition()

    def info(self, line: str) -> None:
        rospy.loginfo(line)

    def warning(self, line: str) -> None:
        rospy.logwarn(line)

    def parameter(self, name: str, default: Any, description: str) -> Any:
        if name in _REP_155_NAMES:
            default = rospy.get_param(_REP_155_NAMES[name], default)
        return rospy.get_param(f"~{name}", default)

    def resolve(self, topic: str) -> str:
        return str(rospy.resolve_name(topic))

    def subscribe(self, topic: str, kind: type, best_effort: bool) -> None:
        def keep(image: Any) -> None:
            with self._arrival:
                self._arrived.append(image)
                self._arrival.notify()

        self._subscriber = rospy.Subscriber(topic, kind, keep, queue_size=1, buff_size=_READ_BYTES, tcp_nodelay=True)

    def newest_image(self, timeout: float) -> Any | None:
        with self._arrival:
            return self._arrived.pop() if self._arrival.wait_for(lambda: self._arrived, timeout) else None

    def listen(self, topic: str, kind: type, hear: Callable[[Any], None]) -> None:
        rospy.Subscriber(topic, kind, hear, queue_size=1)

    def nanoseconds(self, stamp: Any) -> int:
        return int(stamp.to_nsec())

    def advertise(self, topic: str, kind: type) -> Outlet:
        publisher = rospy.Publisher(topic, kind, queue_size=QUEUE_SIZE, tcp_nodelay=True)
        return Outlet(publisher.publish, publisher.get_num_connections, publisher.unregister)

    def serve(self, name: str, answer: Callable[[], tuple[bool, str]]) -> None:
        rospy.Service(f"~{name}", Trigger, lambda _request: answer())

    def is_running(self) -> bool:
        return not rospy.is_shutdown()

    def close(self) -> None:
        rospy.signal_shutdown("the node has ended")
