"""The options and limits that the command line and the Python API share. Importing them costs nothing."""

from typing import Literal, get_args

Method = Literal["fused", "cor", "lt"]
METHODS: tuple[Method, ...] = get_args(Method)

MOST_FACES = 64  # in one frame
LIVE_FACES = 4  # the default where frames must keep up
