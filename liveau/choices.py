"""The options and limits that the command line and the Python API share. Importing them costs nothing."""

from typing import Literal, get_args

Method = Literal["fused", "cor", "lt"]
METHODS: tuple[Method, ...] = get_args(Method)

MOST_FACES = 64  # in one frame
LIVE_FACES = 4  # the default where frames must keep up

Format = Literal["csv", "parquet", "jsonl", "openface", "openface-spaced"]
SUFFIXES: dict[Format, str] = {name: ".csv" if name.startswith("openface") else f".{name}" for name in get_args(Format)}
TABLE_SUFFIXES = tuple(dict.fromkeys(SUFFIXES.values()))
