"""What the node needs of a ROS client library, and how one is reached from liveau's own virtual environment."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple, Protocol

from liveau import LiveauError

QUEUE_SIZE = 10  # messages that a publisher holds for a slow subscriber
_INTERFACES = "sensor_msgs.msg", "std_srvs.srv", "geometry_msgs.msg", "tf2_msgs.msg", "hri_msgs.msg"
# Debian and Ubuntu keep here what ROS borrows from the system, such as yaml. Debian keeps all of ROS 1 here.
_SYSTEM_PACKAGES = "/usr/lib/python3/dist-packages"


class Outlet(NamedTuple):
    """A publisher."""

    publish: Callable[[Any], None]
    count_subscribers: Callable[[], int]
    close: Callable[[], object]


class Client(Protocol):
    """What the node needs of ROS. The modules `ros1` and `ros2` each provide it."""

    def info(self, line: str) -> None: ...

    def warning(self, line: str) -> None: ...

    def parameter(self, name: str, default: Any, description: str) -> Any:
        """The value as the user gave it, of whatever type."""

    def resolve(self, topic: str) -> str:
        """The full name, after remapping."""

    def subscribe(self, topic: str, kind: type, best_effort: bool) -> None: ...

    def newest_image(self, timeout: float) -> Any | None:
        """The newest message of the subscription, if one has come since the last call or comes in this time."""

    def listen(self, topic: str, kind: type, hear: Callable[[Any], None]) -> None:
        """Pass each of a topic's small messages to `hear`, from any thread."""

    def nanoseconds(self, stamp: Any) -> int: ...

    def advertise(self, topic: str, kind: type) -> Outlet: ...

    def serve(self, name: str, answer: Callable[[], tuple[bool, str]]) -> None:
        """Offer a Trigger service under the node's name. `answer` may be called from any thread."""

    def is_running(self) -> bool: ...

    def close(self) -> None: ...


def find_client(version: int) -> Callable[[list[str]], Client]:
    """Import this version of ROS, but not the system's NumPy. Raises LiveauError, with the remedy, if it cannot."""
    # cv2 must precede av. Numba imports optional packages wherever it finds them, and the system's may be too old.
    for name in "cv2", "numba":
        import_module(name)
    sys.path.append(_SYSTEM_PACKAGES)  # last, so that the environment's own packages win
    try:
        for name in "rospy" if version == 1 else "rclpy", *_INTERFACES:
            import_module(name)
        if version == 1:
            import_module("netifaces")  # compiled, and rospy would first miss it in the middle of starting
            from liveau_ros.ros1 import Ros1Client

            return Ros1Client
        from liveau_ros.ros2 import Ros2Client

        return Ros2Client
    except ImportError as error:
        raise LiveauError(f"cannot use ROS {version}: {str(error).splitlines()[0]}. {_remedy(error)}") from error


def _remedy(error: ImportError) -> str:
    missing = (error.name or "").partition(".")[0]
    if "_rclpy_pybind11" in str(error) and isinstance(error, ModuleNotFoundError):
        here = f"{sys.version_info.major}.{sys.version_info.minor}"
        return f"rclpy is built for another Python than {here}: make liveau's environment with /usr/bin/python3."
    if missing == "hri_msgs":
        return "Install it (https://github.com/ros4hri/hri_msgs) and source its setup.bash."
    if missing in ("tf2_msgs", "geometry_msgs"):
        return f"Install ROS's package {missing}."
    if missing in ("netifaces", "rospkg", "yaml", "typing_extensions"):
        return f"Run: {sys.executable} -m pip install {'pyyaml' if missing == 'yaml' else missing}"
    return "Source the setup.bash of ROS first. For ROS 1, pass --ros1."
