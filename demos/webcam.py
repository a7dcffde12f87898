"""Your own face, measured live: the dashboard in the browser, and the same numbers in Python. Ctrl-C stops."""

import contextlib
import webbrowser

import liveau

with contextlib.suppress(KeyboardInterrupt), liveau.stream(dashboard=True) as stream:
    webbrowser.open(stream.url)
    for result in stream:
        for face in result.faces:
            seen = {unit for unit, share in face.seen.items() if share >= liveau.SEEN_THRESHOLD and "_" not in unit}
            active = [f"{unit} {value:.1f}" for unit, value in face.intensities.items() if value >= 1 and unit in seen]
            print(f"{result.time:7.2f} s  face {face.landmarks.track}:", *active)
