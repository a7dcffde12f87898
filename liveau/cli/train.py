from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from liveau.cli.messages import say
from liveau.training.choices import CorVariant, FeatureKind, LandmarkSource, TreeVariant

if TYPE_CHECKING:
    from liveau.training.jobs import Data

# `evaluate` shares these.
DataArgument = Annotated[
    Path,
    typer.Argument(
        metavar="DATA", readable=False, help="A DISFA, DISFA+ or UNBC-McMaster folder, or a CSV table of labels."
    ),
]
LandmarksOption = Annotated[
    LandmarkSource, typer.Option(case_sensitive=False, help="Our tracker's points, or those that come with the set.")
]
CacheOption = Annotated[Path, typer.Option(metavar="DIR", help="Where tracked landmarks are kept for the next run.")]
FirstFrameOption = Annotated[int, typer.Option(min=0, max=1, help="The number of the first frame in a label table.")]
FpsOption = Annotated[
    float | None, typer.Option(min=0.01, max=10_000, metavar="RATE", help="For a label table's folders of frames.")
]
StructureRowsOption = Annotated[int, typer.Option(min=10, help="Frames from which a tree's structure is learned.")]
SeedOption = Annotated[int, typer.Option(min=0, help="The same seed and data give the same result.")]
JobsOption = Annotated[
    int | None, typer.Option("--jobs", "-j", min=1, max=1024, help="Processes. [default: one per core]")
]
CACHE = Path("liveau-cache")


@contextmanager
def opened_data(
    path: Path, landmarks: LandmarkSource, cache: Path, first_frame: int, fps: float | None, jobs: int | None
) -> Iterator["Data"]:
    from liveau.pipeline.workers import Processes, core_count

    with closing(Processes(jobs or core_count())) as workers:
        from liveau.training.data.loading import Landmarking
        from liveau.training.jobs import Data

        yield Data(path, Landmarking(cache, landmarks == "own", workers), first_frame, fps)


def train(
    data: DataArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    adapt: Annotated[
        bool, typer.Option("--adapt", help="Move the pretrained model towards these labels. For a few videos.")
    ] = False,
    features: Annotated[
        FeatureKind | None,
        typer.Option(case_sensitive=False, help="[default: learned, or papers with --landmarks own]"),
    ] = None,
    cor: Annotated[CorVariant | None, typer.Option(case_sensitive=False, help="COR's variant. [default: lit]")] = None,
    tree: Annotated[TreeVariant | None, typer.Option(case_sensitive=False, help="LT's variant. [default: all]")] = None,
    penalty: Annotated[
        float | None, typer.Option(min=0, max=1e9, help="On COR's weights. [default: tuned on held-out subjects]")
    ] = None,
    states: Annotated[
        int | None, typer.Option(min=2, max=64, help="Of each hidden node. [default: tuned on held-out subjects]")
    ] = None,
    structure_rows: StructureRowsOption = 4000,
    landmarks: LandmarksOption = "tracker",
    first_frame: FirstFrameOption = 0,
    fps: FpsOption = None,
    cache: CacheOption = CACHE,
    seed: SeedOption = 0,
    jobs: JobsOption = None,
) -> None:
    """Train a model on FACS-coded videos or photos. Other commands take it through --model."""
    if adapt and (features or cor or tree or states or penalty is not None or landmarks == "own"):
        raise typer.BadParameter("it keeps the pretrained model's features and structure", param_hint="--adapt")
    if penalty != penalty:
        raise typer.BadParameter("it must be a number", param_hint="--penalty")
    features = features or ("papers" if landmarks == "own" else "learned")
    with opened_data(data, landmarks, cache, first_frame, fps, jobs) as source:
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
