"""Reaches ROS from liveau's own virtual environment, without letting the system's NumPy in."""

import sys
from collections.abc import Callable
from importlib import import_module

from liveau import LiveauError
from liveau_ros.client import Client

# Debian and Ubuntu keep here what ROS borrows from the system, such as yaml. Debian keeps all of ROS 1 here.
_SYSTEM_PACKAGES = "/usr/lib/python3/dist-packages"


def find_client(version: int) -> Callable[[list[str]], Client]:
    """Raises LiveauError, with the remedy, where this version of ROS cannot be imported."""
    # cv2 must precede av. Numba imports optional packages wherever it finds them, and the system's may be too old.
    for name in "cv2", "numba":
        import_module(name)
    sys.path.append(_SYSTEM_PACKAGES)  # last, so that the environment's own packages win
    try:
        for name in "rospy" if version == 1 else "rclpy", "sensor_msgs.msg", "std_srvs.srv", "hri_msgs.msg":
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
    if missing in ("netifaces", "rospkg", "yaml", "typing_extensions"):
        return f"Run: {sys.executable} -m pip install {'pyyaml' if missing == 'yaml' else missing}"
    return "Source the setup.bash of ROS first. For ROS 1, pass --ros1."
