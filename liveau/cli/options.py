"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from liveau.choices import MOST_FACES, Method

ModelOption = Annotated[Path | None, typer.Option(metavar="FILE", help="A model file. [default: the pretrained model]")]
MethodOption = Annotated[
    Method, typer.Option(case_sensitive=False, help="Copula Ordinal Regression, Latent Trees, or both fused.")
]
NeutralOption = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="The person at rest: a photo, a clip, or a profile from `liveau calibrate`."),
]
LandmarkerOption = Annotated[
    str, typer.Option(metavar="NAME", help="onnx; or mediapipe or its .task file, which reports usage to Google.")
]
MaxFacesOption = Annotated[int, typer.Option(min=1, max=MOST_FACES, help="The most faces measured in one frame.")]
