"""`liveau doctor`. Each check imports its own libraries, so that a broken one is a finding."""

import os
import platform
from collections.abc import Callable, Iterator
from importlib import metadata
from statistics import fmean
from time import perf_counter
from typing import NamedTuple

import typer

import liveau
from liveau.errors import LiveauError
from liveau.files import DEMO_CLIP

_LIBRARIES = "numpy", "numba", "av"
_EXTRAS = {"cluster": "distributed", "lsl": "pylsl", "mediapipe": "mediapipe"}
_OPENCV_WHEELS = [f"opencv-{kind}python{screen}" for kind in ("contrib-", "") for screen in ("", "-headless")]


class Finding(NamedTuple):
    subject: str
    text: str
    healthy: bool


def doctor() -> None:
    """Check the install, the cameras and the speed. Paste the result into a bug report."""
    healthy = True
    for finding in examine():
        print(f"{finding.subject:10} {'ok' if finding.healthy else 'PROBLEM':8} {finding.text}", flush=True)
        healthy &= finding.healthy
    raise typer.Exit(0 if healthy else 1)


def examine() -> Iterator[Finding]:
    """Run each check. Nothing in the findings names the user or their files."""
    checks: dict[str, Callable[[], str]] = {
        "System": _system,
        "Libraries": lambda: ", ".join(f"{name} {metadata.version(name)}" for name in _LIBRARIES),
        "Extras": lambda: ", ".join(f"{extra} {_version(name) or 'absent'}" for extra, name in _EXTRAS.items()),
        "OpenCV": _opencv,
        "Model": _model,
        "Cameras": lambda: ", ".join(f"{c.index} ({c.name})" for c in liveau.list_cameras()) or "none",
        "Speed": _speed,
    }
    for subject, check in checks.items():
        try:
            yield Finding(subject, check(), True)
        except LiveauError as error:
            yield Finding(subject, str(error), False)
        except Exception as error:
            yield Finding(subject, f"{type(error).__name__}: {error}", False)


def _version(name: str) -> str | None:
    return next((found.version for found in metadata.distributions(name=name)), None)


def _system() -> str:
    versions = f"liveau {liveau.__version__}, Python {platform.python_version()}"
    return f"{versions}, {platform.platform()}, {os.cpu_count()} cores"


def _opencv() -> str:
    wheels = [name for name in _OPENCV_WHEELS if _version(name)]
    if len(wheels) > 1:
        repair = f"pip uninstall -y {' '.join(wheels)} && pip install {wheels[0]}"
        raise LiveauError(f"{' and '.join(wheels)} overwrite each other. Keep one: {repair}")
    import cv2

    return f"{cv2.__version__} from {wheels[0] if wheels else 'outside pip'}"


def _model() -> str:
    model = liveau.load_model()
    return f"{len(model.units)} units, SHA-256 {model.digest[:12]}"


def _speed() -> str:
    from liveau.sources.files import read_frames

    analyzer, seconds, smiles = liveau.Analyzer(), [], []
    analyzer.warm_up()
    for image, _, time in read_frames(DEMO_CLIP):
        began = perf_counter()
        faces = analyzer.process(image, time).faces
        seconds.append(perf_counter() - began)
        smiles += [face.intensities["AU12"] for face in faces]
    if len(smiles) != len(seconds) or not min(smiles) < 1 < 2 < max(smiles):
        raise LiveauError("the demo clip's smile is not measured: reinstall liveau, and report this if it stays")
    return f"{1000 * fmean(seconds):.1f} ms a frame ({1 / fmean(seconds):.0f} fps) on the demo clip"
