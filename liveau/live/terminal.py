"""Live bars in the terminal, for a machine without a screen."""

from rich.console import Console
from rich.live import Live
from rich.text import Text

from liveau.live.message import LiveResult
from liveau.units import DESCRIPTIONS, LEVEL_COUNT, LEVEL_LETTERS, SEEN_THRESHOLD

_REFRESHES = 10  # a second
_NAME_WIDTH, _VALUE_WIDTH, _LONGEST_BAR = 26, 17, 40


class TerminalBars:
    """Shows the first face. Rich draws on its own thread, so a paused terminal holds up nothing."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._result: LiveResult | None = None
        self._rate = 0.0
        self._live = Live(
            console=console,
            get_renderable=self._draw,
            refresh_per_second=_REFRESHES,
            transient=True,
            redirect_stdout=False,
        )

    def write(self, result: LiveResult) -> None:
        if self._result is None:
            self._live.start()
        elif (step := result.clock - self._result.clock) > 0:
            self._rate = 1 / (0.9 / self._rate + 0.1 * step) if self._rate else 1 / step
        self._result = result

    def close(self) -> None:
        self._live.stop()

    def _draw(self) -> Text:
        text = Text(no_wrap=True, overflow="crop")
        if (result := self._result) is None:
            return text
        about = f"Face {result.faces[0].landmarks.track}, {len(result.faces)} in view" if result.faces else "No face"
        text.append(f"{about}   {self._rate:.0f} fps   {1000 * result.delay:.0f} ms   Ctrl-C stops", "bold")
        length = min(max(self._console.width - _NAME_WIDTH - _VALUE_WIDTH, 5), _LONGEST_BAR)
        full, empty = "#." if self._console.options.ascii_only else "█·"
        for face in result.faces[:1]:
            for unit, (intensity, level, _, seen) in zip(face.units, face.values.T.tolist(), strict=True):
                filled, inferred = round(length * intensity / (LEVEL_COUNT - 1)), seen < SEEN_THRESHOLD
                text.append(f"\n{unit + ' ' + DESCRIPTIONS.get(unit, ''):{_NAME_WIDTH}}")
                text.append(full * filled + empty * (length - filled), "bright_black" if inferred else "cyan")
                text.append(f" {intensity:.1f} {LEVEL_LETTERS[int(level)]}{' inferred' * inferred}")
        return text
