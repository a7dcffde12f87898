"""Hatchling's hook: puts the face networks into every wheel, and into the checkout for an editable install."""

import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class NetworksHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, self.root)
        from tools.networks.build import build_networks

        build_networks(Path(self.root, "liveau", "vision", "networks"))
        build_data["artifacts"].append("/liveau/vision/networks/*")
