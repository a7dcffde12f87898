"""The options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

import typer

from liveau.choices import MOST_FACES, Method

ModelOption = Annotated[Path | None, typer.Option(metavar="FILE", help="A model file. [default: the pretrained model]")]
MethodOption = Annotated[
    Method,
    typer.Option(case_sensitive=False, help="Copula Ordinal Regression (cor), Latent Trees (lt), or both (fused)."),
]
NeutralOption = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="The person at rest: a photo, a clip, or a profile from `liveau calibrate`."),
]
LandmarkerOption = Annotated[
    str,
    typer.Option(
        metavar="NAME",
        help="What places the landmarks: onnx (built in), or mediapipe or a .task file, which report usage to Google.",
    ),
]
InferredOption = Annotated[
    bool, typer.Option("--inferred", help="Also write the intensity and level of units that are hidden.")
]
MirroredOption = Annotated[
    bool, typer.Option("--mirrored", help="The picture is a mirror image, as many selfies are: swap the sides back.")
]
MaxFacesOption = Annotated[int, typer.Option(min=1, max=MOST_FACES, help="The most faces measured in one frame.")]
SizeOption = Annotated[str | None, typer.Option(metavar="WxH", help="The camera's picture size. [default: 1280x720]")]


def positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < float("inf"):
        raise typer.BadParameter(f"{value:g} is not a positive number")
    return value


def parse_size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"([1-9]\d{0,3})[xX]([1-9]\d{0,3})", text)):
        raise typer.BadParameter(f"{text} is not a size such as 1280x720", param_hint="--size")
    return int(found[1]), int(found[2])
