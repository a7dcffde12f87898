"""Image stamps become a time that only moves forward."""


class ImageClock:
    """Stamps set the pace, so a bag gives the same smoothing at any speed. Where they are zero, stand still or jump
    back, as when a bag loops, the time between arrivals stands in.
    """

    def __init__(self) -> None:
        self._time = 0.0
        self._last: tuple[int, float] | None = None

    def advance(self, stamp: int, arrival: float) -> float:
        """Seconds since the first image, from this one's stamp in nanoseconds and its arrival in seconds."""
        if self._last:
            last_stamp, last_arrival = self._last
            self._time += (stamp - last_stamp) / 1e9 if 0 < last_stamp < stamp else arrival - last_arrival
        self._last = stamp, arrival
        return self._time
