"""Make the README's moving picture from the synthetic demo clip: `python -m tools.readme_picture`. Needs ffmpeg."""

import subprocess
import sys
import tempfile
from pathlib import Path

TARGET = Path(__file__).parents[1] / "docs" / "images" / "demo.gif"
FILTERS = "fps=6,scale=480:-1:flags=area,split[a][b];[a]palettegen=max_colors=160[p];[b][p]paletteuse=dither=none"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "liveau", "demo", "-o", folder], check=True)
        overlay = Path(folder, "demo.overlay.mp4")
        subprocess.run(["ffmpeg", "-v", "error", "-y", "-t", "6", "-i", overlay, "-vf", FILTERS, TARGET], check=True)
