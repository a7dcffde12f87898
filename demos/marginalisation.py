"""Hide the lower face, and watch its units being inferred from the rest, with a wider uncertainty.

Give a photo of a smile, or nothing for a synthetic one. To see it live, run `liveau live` and cover your mouth.
"""

import sys
from importlib.resources import files

import liveau

source = sys.argv[1] if len(sys.argv) > 1 else str(files("liveau") / "models" / "demo.mp4")
faces = [face for result in liveau.stream(source, duration=2) for face in result.faces]
if not faces:
    sys.exit("No face was found.")
points = max(faces, key=lambda face: face.intensities["AU12"]).landmarks.points

NOSE_TIP = 4
above_the_nose = points[:, 1] < points[NOSE_TIP, 1]
model = liveau.load_model()
whole, half = model.estimate(points), model.estimate(points, above_the_nose)

print("       whole face    lower face hidden")
for unit in (name for name in model.units if "_" not in name):  # without the sides, such as AU12_left
    cells = [f"{estimate.intensities[unit]:.1f} +/- {estimate.sd[unit]:.1f}" for estimate in (whole, half)]
    print(unit, *cells, "inferred" if half.seen[unit] < liveau.SEEN_THRESHOLD else "", sep="   ")
