"""The formats of tables. Importing them costs nothing."""

from typing import Literal

Format = Literal["csv", "parquet", "jsonl", "openface"]
SUFFIXES: dict[Format, str] = {"csv": ".csv", "parquet": ".parquet", "jsonl": ".jsonl", "openface": ".csv"}
TABLE_SUFFIXES = tuple(dict.fromkeys(SUFFIXES.values()))
