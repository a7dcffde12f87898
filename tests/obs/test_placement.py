"""Our account of where a source's pixels go, against where OBS draws them."""

import cv2
import numpy as np
import pytest
from liveau_obs.overlay import _agree
from liveau_obs.placement import place

from tests.live.counterparts import eventually

SPOTS = np.array([(70, 50), (130, 50), (70, 80)])  # blue, green and red, on a grey card of 200 x 120
PLAIN = {"positionX": 320, "positionY": 240, "scaleX": 1, "scaleY": 1, "rotation": 0, "alignment": 5}
PLAIN |= {"boundsType": "OBS_BOUNDS_NONE", "boundsAlignment": 0, "boundsWidth": 260, "boundsHeight": 100}
PLAIN |= dict.fromkeys(["cropLeft", "cropTop", "cropRight", "cropBottom"], 0)
CROPPED = {"cropLeft": 40, "cropTop": 10, "cropRight": 15, "cropBottom": 25}
BOUNDS = "STRETCH", "SCALE_INNER", "SCALE_OUTER", "SCALE_TO_WIDTH", "SCALE_TO_HEIGHT", "MAX_ONLY"
TRANSFORMS = [
    {},
    {"scaleX": -1.5, "scaleY": 0.8, **CROPPED},
    {"scaleY": -1, "alignment": 0, **CROPPED},
    {"rotation": 90, "scaleX": -1, "alignment": 10},
    {"rotation": -25, "alignment": 9, **CROPPED},
    {"positionX": -30, "positionY": -20, "scaleX": 2, "scaleY": 2},
    {"boundsType": "OBS_BOUNDS_SCALE_INNER", "scaleX": -1, "rotation": 180},
    *({"boundsType": f"OBS_BOUNDS_{kind}", "alignment": 0, **CROPPED} for kind in BOUNDS),
    *({"boundsType": f"OBS_BOUNDS_{kind}", "boundsAlignment": 10, "scaleY": 1.2} for kind in BOUNDS),
]


@pytest.fixture
def card(tmp_path):
    picture = np.full((120, 200, 3), 100, np.uint8)
    for (x, y), colour in zip(SPOTS, 255 * np.eye(3), strict=True):
        picture[y - 4 : y + 4, x - 4 : x + 4] = colour
    cv2.imwrite(str(tmp_path / "card.png"), picture)
    return str(tmp_path / "card.png")


def agrees(studio, name="Card"):
    """The spots are where we say, and so are the edges of what is left of the card."""
    screenshot, placement = studio.screenshot(), place(studio.item(name), studio.canvas)
    brightness = sum(screenshot[..., hue].astype(np.int16) for hue in range(3))
    spots = [np.argwhere((screenshot[..., hue] > 180) & (brightness < 340))[:, ::-1] for hue in range(3)]
    if placement is None or not all(map(len, spots)):
        return False
    ours = (placement.matrix @ np.column_stack([SPOTS, np.ones(3)]).T)[:2].T
    lit = np.argwhere(brightness)[:, ::-1] + 0.5
    in_source = np.linalg.solve(placement.matrix, np.column_stack([lit, np.ones(len(lit))]).T)[:2]
    edges_agree = np.allclose([in_source.min(1), in_source.max(1)], placement.region, atol=3)
    return edges_agree and np.allclose([spot.mean(0) + 0.5 for spot in spots], ours, atol=2)


def test_every_kind_of_transform(start_studio, card):
    studio = start_studio()
    studio.add("Card", "image_source", file=card)
    for transform in TRANSFORMS:
        print(transform)
        studio.move("Card", **PLAIN | transform)
        assert eventually(lambda: agrees(studio))


def test_a_group_in_a_nested_scene(start_studio, card):
    def holding(name, source, kind="scene"):
        item = {"name": source, "id": 1, "visible": True, "scale": {"x": 1, "y": 1}, "pos": {"x": 0, "y": 0}}
        return {
            "id": kind,
            "name": name,
            "settings": {"items": [item], "id_counter": 1, "custom_size": kind == "group"},
        }

    picture = {"id": "image_source", "name": "Card", "settings": {"file": card}}
    scenes = [holding("Main", "Inner"), holding("Inner", "Group")]
    studio = start_studio(sources=[picture, *scenes], groups=[holding("Group", "Card", "group")])
    studio.move("Card", **CROPPED)
    studio.move("Group", positionX=250, positionY=100, scaleX=-1.5, scaleY=1.5)
    studio.move("Inner", positionX=400, positionY=40, rotation=90, scaleX=0.9, scaleY=0.9, cropLeft=70)
    assert [item.source for item in studio.item("Card").lineage] == ["Inner", "Group", "Card"]
    assert eventually(lambda: agrees(studio))

    # A follower in the scene itself, which draws the same card, takes the same place.
    studio.add("Follower", "image_source", file=card)
    placement = place(studio.item("Card"), studio.canvas)
    studio.move("Follower", **placement.transform_for(studio.item("Follower"), 1))
    np.testing.assert_allclose(place(studio.item("Follower"), studio.canvas).matrix, placement.matrix, atol=1e-3)
    studio.show("Group", False)
    assert not place(studio.item("Card"), studio.canvas).shown
    assert eventually(lambda: agrees(studio, "Follower"))


def test_a_position_that_obs_31_has_rounded_is_not_sent_again():
    for x in np.random.default_rng(0).uniform(-2000, 2000, 200).tolist():
        wanted, kept = {"positionX": x, "scaleX": 0.7}, {"positionX": np.floor(2 * x + 0.5) / 2, "scaleX": 0.7}
        assert _agree(wanted, kept)
        assert not _agree(wanted, kept | {"positionX": x + 0.5})
        assert not _agree(wanted, kept | {"scaleX": 0.71})
