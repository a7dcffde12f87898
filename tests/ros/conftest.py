import pytest

from liveau.sources.files import read_frames
from tests.conftest import require
from tests.live.conftest import analyzer, loopback_only  # noqa: F401
from tests.ros.counterparts import Ros1, Ros2


def started(kind, request):
    require(kind.installed, f"ROS {kind.version} is not installed: see .ci/setup/ros.sh")
    request.getfixturevalue("loopback_only")
    request.getfixturevalue("analyzer")
    with kind(request.getfixturevalue("tmp_path_factory").mktemp("ros")).started() as system:
        yield system


@pytest.fixture(scope="module")
def ros1_master(request):
    yield from started(Ros1, request)


@pytest.fixture
def ros1(ros1_master):
    ros1_master.forget_parameters()
    return ros1_master


@pytest.fixture(scope="module")
def ros2(request):
    yield from started(Ros2, request)


@pytest.fixture(params=["ros1", "ros2"])
def ros(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def real_smile(data):
    """Real video at 30 fps: at rest for half a second, then a broad smile."""
    return [frame.image for frame in read_frames(data / "clips" / "pyfeat_smile.mp4")][:40]
