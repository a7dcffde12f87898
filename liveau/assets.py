"""The files that come with liveau."""

from pathlib import Path

MODELS = Path(__file__).with_name("models")
DEMO_CLIP = MODELS / "demo.mp4"
