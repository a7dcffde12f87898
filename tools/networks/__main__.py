"""Convert the networks again in a checkout, as installing it does."""

from pathlib import Path

from tools.networks.build import build_networks

build_networks(Path(__file__).parents[2] / "liveau" / "vision" / "networks")
