"""`liveau train`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from liveau.cli import data_options as shared
from liveau.cli.messages import say
from liveau.cli.options import MirroredOption
from liveau.training.choices import STRUCTURE_ROWS, CorVariant, FeatureKind, TreeVariant, usual_features


def train(
    data: shared.DataArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    adapt: Annotated[
        bool, typer.Option("--adapt", help="Move the pretrained model towards these labels. A few videos are enough.")
    ] = False,
    features: Annotated[
        FeatureKind | None,
        typer.Option(
            case_sensitive=False, help="What the model reads. [default: learned, or papers with --landmarks own]"
        ),
    ] = None,
    cor: Annotated[
        CorVariant | None,
        typer.Option(case_sensitive=False, help="The variant of Copula Ordinal Regression. [default: lit]"),
    ] = None,
    tree: Annotated[
        TreeVariant | None,
        typer.Option(
            case_sensitive=False, help="One latent tree for all AUs, a tree each, or one node each. [default: all]"
        ),
    ] = None,
    penalty: Annotated[
        float | None,
        typer.Option(min=0, max=1e9, help="The ridge penalty on COR's weights. [default: tuned on held-out subjects]"),
    ] = None,
    states: Annotated[
        int | None,
        typer.Option(
            min=2, max=64, help="The states of each of the tree's hidden nodes. [default: tuned on held-out subjects]"
        ),
    ] = None,
    structure_rows: shared.StructureRowsOption = STRUCTURE_ROWS,
    landmarks: shared.LandmarksOption = "tracker",
    first_frame: shared.FirstFrameOption = 0,
    fps: shared.FpsOption = None,
    mirrored: MirroredOption = False,
    cache: shared.CacheOption = None,
    seed: shared.SeedOption = 0,
    jobs: shared.JobsOption = None,
) -> None:
    """Train a model on FACS-coded videos or photos. Other commands take it through --model."""
    if adapt and (features or cor or tree or states or penalty is not None or landmarks == "own"):
        raise typer.BadParameter("it keeps the pretrained model's features and structure", param_hint="--adapt")
    if penalty is not None and math.isnan(penalty):
        raise typer.BadParameter("it must be a number", param_hint="--penalty")
    features = features or usual_features(landmarks == "own")
    with shared.opened_data(data, landmarks, cache, first_frame, fps, jobs, mirrored=mirrored) as source:
        from liveau.engine.model_file import check_model_target, load_model, save_model
        from liveau.training import jobs as training
        from liveau.training.evaluation.report import held_out_table
        from liveau.training.reporting import TerminalReporter
        from liveau.training.trainer import Plan

        check_model_target(output)
        plan = Plan(load_model(), features, adapt, cor or "lit", tree or "all", penalty, states, structure_rows, seed)
        trained = training.train(source, plan, TerminalReporter(say))
    verb = "Replaced" if output.exists() else "Wrote"
    save_model(trained.model, output)
    print(held_out_table(trained))
    say(f"{verb} {output}")
