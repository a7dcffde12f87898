"""Runs the node. A user's mistake ends it with one line, and liveau's exit statuses."""

import signal
import sys
from contextlib import ExitStack, closing

from liveau import LiveauError
from liveau_ros.client import find_client


def main(arguments: list[str]) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        try:
            connect = find_client(1 if "--ros1" in arguments else 2)
            from liveau_ros.node import FaceNode

            ros = stack.enter_context(closing(connect([argument for argument in arguments if argument != "--ros1"])))
            node = FaceNode(ros)
        except (LiveauError, ValueError) as error:
            print(f"liveau_ros: {error}", file=sys.stderr)
            return 1 if isinstance(error, LiveauError) else 2
        except KeyboardInterrupt:
            return 0
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, lambda *_: node.stop())
        node.run()
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv))
