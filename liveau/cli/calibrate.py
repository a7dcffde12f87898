"""`liveau calibrate`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from liveau.cli.messages import say, say_logs
from liveau.cli.options import LandmarkerOption, SizeOption, parse_size, positive

_SOURCE_HELP = "One person at rest: a camera, a stream URL, a photo or a clip. [default: the first camera]"
_SETTLE = 1.0  # seconds for the exposure and the person to come to rest


def calibrate(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The profile, such as ann.neutral.")],
    source: Annotated[str | None, typer.Argument(metavar="SOURCE", help=_SOURCE_HELP)] = None,
    duration: Annotated[
        float, typer.Option(metavar="SECONDS", callback=positive, help="How long to watch a camera or stream.")
    ] = 3.0,
    size: SizeOption = None,
    landmarker: LandmarkerOption = "onnx",
) -> None:
    """Save a person's neutral face, for --neutral."""
    wanted_size = parse_size(size)
    from liveau.pipeline import calibration
    from liveau.pipeline.analyzer import Analyzer
    from liveau.pipeline.first_run import compile_kernels
    from liveau.sources.live import Playback, find_sources, open_feed
    from liveau.vision.landmarker import find_task

    calibration.check_profile_target(output)  # now, and not after someone has sat for it
    candidates, task = find_sources(source, size=wanted_size), find_task(landmarker)
    compile_kernels()
    if isinstance(candidates[0], Playback):
        profile = calibration.read_neutral(Path(candidates[0].name), task)
    else:
        say_logs()
        Analyzer().warm_up()  # or loading the kernels would use up the sitting
        with closing(open_feed(candidates)) as feed:
            say(f"Look at {feed.name} and keep your face relaxed for {_SETTLE + duration:g} seconds.")
            frames = (frame for frame, _ in feed.frames(_SETTLE + duration) if frame.time >= _SETTLE)
            profile = calibration.calibrate(frames, feed.name, task)
    verb = "Replaced" if output.exists() else "Wrote"
    calibration.save_profile(profile, output, calibration.landmarker_of(task))
    say(f"{verb} {output}. Use it with --neutral.")
