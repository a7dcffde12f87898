"""What the node needs of a ROS client library. `ros1` and `ros2` each provide it."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

QUEUE_SIZE = 10  # messages that a publisher holds for a slow subscriber


class Outlet(NamedTuple):
    publish: Callable[[Any], None]
    count_subscribers: Callable[[], int]
    close: Callable[[], object]


class Client(Protocol):
    def info(self, line: str) -> None: ...

    def warning(self, line: str) -> None: ...

    def parameter(self, name: str, default: Any, description: str) -> Any:
        """The value as the user gave it, of whatever type."""

    def resolve(self, topic: str) -> str:
        """The full name, after remapping."""

    def subscribe(self, topic: str, kind: type, best_effort: bool) -> None: ...

    def newest_image(self, timeout: float) -> Any | None:
        """The newest message of the subscription, if one has come since the last call or comes in this time."""

    def nanoseconds(self, stamp: Any) -> int: ...

    def advertise(self, topic: str, kind: type) -> Outlet: ...

    def serve(self, name: str, answer: Callable[[], tuple[bool, str]]) -> None:
        """Offer a Trigger service under the node's name. `answer` may be called from any thread."""

    def is_running(self) -> bool: ...

    def close(self) -> None: ...
