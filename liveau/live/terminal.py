"""Live bars in the terminal, for a machine without a screen."""

from time import perf_counter

from rich.console import Console
from rich.live import Live
from rich.text import Text

from liveau.live.sinks import FRESH, LiveResult
from liveau.units import LEVEL_COUNT, LEVEL_LETTERS, SEEN_THRESHOLD, SIDES, Unit, unit_name

_REFRESHES = 10  # a second
_NAME_WIDTH, _VALUE_WIDTH, _LONGEST_BAR = 26, 19, 40
_LOPSIDED = 1.0  # a difference between the sides that is worth showing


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
        if perf_counter() - result.clock > max(FRESH, 3 / self._rate if self._rate else 0):
            return text.append("No picture   Ctrl-C stops", "bold")
        about = f"Face {result.faces[0].landmarks.track}, {len(result.faces)} in view" if result.faces else "No face"
        text.append(f"{about}   {self._rate:.0f} fps   {1000 * result.delay:.0f} ms   Ctrl-C stops", "bold")
        length = min(max(self._console.width - _NAME_WIDTH - _VALUE_WIDTH, 5), _LONGEST_BAR)
        full, empty = "#." if self._console.options.ascii_only else "█·"
        for face in result.faces[:1]:
            intensities, seen = face.intensities, face.seen
            for unit in sorted(unit for unit in map(Unit.parse, face.units) if not unit.side):
                intensity, inferred = intensities[unit.name], seen[unit.name] < SEEN_THRESHOLD
                left, right = (intensities.get(unit_name(unit.number, side), intensity) for side in SIDES)
                sides = f" L {left:.1f} R {right:.1f}" if abs(left - right) >= _LOPSIDED else ""
                filled, letter = round(length * intensity / (LEVEL_COUNT - 1)), LEVEL_LETTERS[int(intensity + 0.5)]
                text.append(f"\n{unit.name + ' ' + unit.description:{_NAME_WIDTH}}")
                text.append(full * filled + empty * (length - filled), "bright_black" if inferred else "cyan")
                text.append(f" {intensity:.1f} {letter}{' inferred' if inferred else sides}")
        return text
