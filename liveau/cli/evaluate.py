"""`liveau evaluate`."""

from pathlib import Path
from typing import Annotated, cast

import typer

from liveau.cli import data_options as shared
from liveau.cli.messages import say
from liveau.cli.options import MirroredOption, ModelOption
from liveau.training.choices import METHOD_NAMES, STRUCTURE_ROWS, WHOLE_MODELS, FeatureKind, MethodName, ProtocolName
from liveau.version import __version__


def evaluate(
    data: shared.DataArgument,
    model: ModelOption = None,
    protocol: Annotated[
        ProtocolName | None, typer.Option(case_sensitive=False, help="Repeat the COR or the LT paper's experiment.")
    ] = None,
    methods: Annotated[
        str | None, typer.Option(metavar="A,B", help=f"Cross-validate some of: {', '.join(METHOD_NAMES)}.")
    ] = None,
    features: Annotated[
        FeatureKind | None,
        typer.Option(case_sensitive=False, help="What the methods read. [default: the protocol's, or learned]"),
    ] = None,
    folds: Annotated[
        int | None,
        typer.Option(min=2, help="How many folds the subjects are split into. [default: the protocol's, or 5]"),
    ] = None,
    noise: Annotated[
        str | None,
        typer.Option(
            metavar="10,50", help="Also test with these percentages of the features noisy, and of the landmarks hidden."
        ),
    ] = None,
    rows: Annotated[int | None, typer.Option(min=10, help="Train each fold on at most this many frames.")] = None,
    structure_rows: shared.StructureRowsOption = STRUCTURE_ROWS,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Also write the scores: a .csv table, or an .html page."),
    ] = None,
    landmarks: shared.LandmarksOption = "tracker",
    first_frame: shared.FirstFrameOption = 0,
    fps: shared.FpsOption = None,
    mirrored: MirroredOption = False,
    cache: shared.CacheOption = None,
    seed: shared.SeedOption = 0,
    jobs: shared.JobsOption = None,
) -> None:
    """Score a model against FACS codes, or cross-validate methods by subject: ICC(3,1), Pearson's r and MSE."""
    if not (protocol or methods) and (features or folds or noise or rows):
        raise typer.BadParameter("--features, --folds, --noise and --rows need --methods or --protocol")
    if output and output.suffix.lower() not in (".csv", ".html"):
        raise typer.BadParameter("name a .csv table or an .html page", param_hint="--output")
    if model and protocol:
        raise typer.BadParameter("a protocol trains its own models: leave it out", param_hint="--model")
    names, percents = _methods(methods) if methods else None, None if noise is None else _percents(noise)
    if protocol and WHOLE_MODELS & set(names or ()):
        raise typer.BadParameter("fused, pretrained and adapted are in neither paper", param_hint="--protocol")
    with shared.opened_data(data, landmarks, cache, first_frame, fps, jobs, mirrored=mirrored) as source:
        from liveau.engine.model_file import load_model
        from liveau.training.evaluation.report import check_score_target, score_tables, write_score_page, write_scores
        from liveau.training.jobs import Comparison, compare_methods, evaluate_model
        from liveau.training.reporting import TerminalReporter
        from liveau.training.trainer import Plan

        if output:
            check_score_target(output)
        said: list[str] = []

        def say_and_keep(line: str) -> None:
            said.append(line)
            say(line)

        base, reporter = load_model(model), TerminalReporter(say_and_keep)
        if protocol or names:
            comparison = Comparison(protocol, names, features, folds, percents, rows)
            found = compare_methods(source, comparison, Plan(base, structure_rows=structure_rows, seed=seed), reporter)
        else:
            found = evaluate_model(source, base, reporter)
    print(found.heading, score_tables(found.scores, found.published), "\n".join(found.notes), sep="\n\n")
    if output:
        if output.suffix.lower() == ".html":
            warnings = [line for line in said if line.startswith("Warning")]
            about = [f"{found.heading}. liveau {__version__}, model {base.digest[:12]}.", *found.notes]
            write_score_page(output, f"Scores on {data}", found.scores, found.published, about, warnings)
        else:
            write_scores(output, found.scores, found.published)
        say(f"Wrote {output}")


def _methods(text: str) -> tuple[MethodName, ...]:
    names = tuple(dict.fromkeys(name.strip().lower() for name in text.split(",")))
    if unknown := [name for name in names if name not in METHOD_NAMES]:
        raise typer.BadParameter(f"{unknown[0]!r} is not one of {', '.join(METHOD_NAMES)}", param_hint="--methods")
    return cast(tuple[MethodName, ...], names)


def _percents(text: str) -> tuple[int, ...]:
    parts = [part.strip(" %") for part in text.split(",")]
    if not all(part.isdecimal() and int(part) <= 100 for part in parts):
        raise typer.BadParameter("give whole percentages such as 10,50, or 0 for none", param_hint="--noise")
    return tuple(sorted(set(map(int, parts)) - {0}))
