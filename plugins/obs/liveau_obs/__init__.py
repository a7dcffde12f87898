"""liveau in OBS Studio: an overlay on the camera, and rules that turn expressions into actions. See docs/obs.md."""

from pathlib import Path

# In a folder of its own, because OBS puts a script's folder on the import path of every other script.
SCRIPT = Path(__file__).parent / "script" / "liveau_for_obs.py"
