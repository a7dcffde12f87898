"""The neutral face: learned as the video runs, or given by the user."""

import cv2
import numpy as np
import pytest

import liveau
from liveau.pipeline.calibration import load_profile, read_neutral, save_profile
from liveau.pipeline.estimation import Neutrals
from liveau.records import track_of_frame, track_of_points
from liveau.vision.tracker import Tracker
from tests.conftest import run_liveau
from tools.faces.clip import write_video


def course(images, unit, step=1 / 30, **options):
    analyzer = liveau.Analyzer(**options)
    return np.array([analyzer.process(image, i * step).faces[0].intensities[unit] for i, image in enumerate(images)])


@pytest.fixture
def neutral_photo(demo_frames, tmp_path):
    cv2.imwrite(str(tmp_path / "rest.png"), demo_frames[0])
    return tmp_path / "rest.png"


def test_a_smile_held_from_the_first_frame_stays(demo_frames):
    smile = course((demo_frames[33:52] + demo_frames[52:33:-1]) * 8, "AU12", step=0.2)
    assert smile[0] == pytest.approx(3.1, abs=0.5)  # its level on the coders' scale
    assert smile[-38:].min() > 0.8 * smile[0]


def test_brows_raised_for_a_minute_after_a_moment_of_rest_stay_raised(demo_frames):
    brows = course(demo_frames[:5] + (demo_frames[87:102] + demo_frames[102:87:-1]) * 10, "AU02", step=0.2)
    assert brows[-30:].mean() > 0.8 * brows[7:37].mean() > 1.5


def test_a_blink_is_kept_and_leaves_the_brows_flat(demo_frames):
    blink = [demo_frames[i] for i in [*range(160, 168), 170, 171, 172, *range(175, 180)]]
    assert course(blink, "AU43").max() > 4
    assert max(course(blink, unit).max() for unit in ("AU01", "AU02", "AU04")) < 1


def test_batch_mode_reads_the_first_frames_as_well_as_the_last(demo_frames, tmp_path):
    frown = demo_frames[136:146]
    write_video(tmp_path / "clip.mp4", frown + demo_frames[:20] + frown, 30, quality=10)
    brows = liveau.annotate(tmp_path / "clip.mp4").AU04
    assert brows[2:8].mean() == pytest.approx(brows[32:38].mean(), abs=0.15)
    assert brows[2:8].mean() > 2


def test_with_a_profile_a_part_of_a_video_reads_as_the_whole(demo_frames, neutral_photo, tmp_path):
    assert run_liveau("calibrate", neutral_photo, "-o", tmp_path / "me.neutral").returncode == 0

    def values(images, neutral):
        analyzer = liveau.Analyzer(neutral=neutral)
        return np.array([analyzer.process(image, i / 30).faces[0].values[0] for i, image in enumerate(images)])

    whole, part = values(demo_frames[:160], tmp_path / "me.neutral"), values(demo_frames[90:160], neutral_photo)
    np.testing.assert_allclose(part[30:], whole[120:], atol=0.1)


@pytest.mark.parametrize("frame", [0, 42, 95, 140], ids=["rest", "smile", "surprise", "frown"])
def test_a_face_that_the_user_calls_neutral_reads_zero(demo_frames, frame):
    analyzer = liveau.Analyzer()
    analyzer.set_neutral(analyzer.process(demo_frames[frame], 0).faces)
    assert analyzer.process(demo_frames[frame], 1).faces[0].values[0].max() < 0.5


@pytest.mark.parametrize("rest_at", [0, 1.35, 9], ids=["before", "a step back", "a rewind"])
def test_only_the_last_second_becomes_neutral(demo_frames, rest_at):
    analyzer = liveau.Analyzer()
    assert analyzer.set_neutral() == []
    for step in range(9):
        analyzer.process(demo_frames[0], rest_at + step / 10)
    for step in range(3):
        analyzer.process(demo_frames[42], 2.1 + step / 10).faces[0].landmarks.points[:] /= [640, 480, 640]
    assert analyzer.set_neutral() == [0]
    assert analyzer.process(demo_frames[42], 2.4).faces[0].values[0].max() < 0.5


def test_a_neutral_clip_with_a_smile_in_it_does_not_weaken_smiles(demo_frames, neutral_photo, tmp_path):
    write_video(tmp_path / "rest.mp4", demo_frames[:55], 30)
    by_clip, by_photo = (course([demo_frames[42]], "AU12", neutral=n) for n in (tmp_path / "rest.mp4", neutral_photo))
    assert by_clip == pytest.approx(by_photo, abs=0.4)


def test_a_given_face_goes_to_the_person_whom_it_fits(data):
    model = liveau.load_model()
    names = ["002", "004", "043"]

    def face(kind, name):
        (found,) = Tracker(1).update(cv2.imread(str(data / "portraits" / kind / f"london_{name}.jpg")), 0.0)
        return track_of_frame(0, 0.0, [found])

    for owner, name in enumerate(names):
        given = model.given_neutral(face("neutral", name))
        neutrals = Neutrals(model.transform, given)
        for track, other in enumerate(names):
            model.transform.learn(model.transform.view(face("smiling", other)), neutrals.learned(track))
        neutrals.seen_together(range(3))
        assert [track for track in range(3) if neutrals.of(track) is given] == [owner]


def test_a_neutral_source_must_show_one_face(demo_frames, tmp_path):
    cv2.imwrite(str(tmp_path / "none.png"), np.zeros((99, 99, 3), np.uint8))
    cv2.imwrite(str(tmp_path / "two.png"), np.hstack([demo_frames[0][:, 160:480]] * 2))
    with pytest.raises(liveau.InputError, match="shows no face"):
        read_neutral(tmp_path / "none.png")
    with pytest.raises(liveau.InputError, match="several people"):
        read_neutral(tmp_path / "two.png")


def test_a_profile_keeps_its_landmarks_and_refuses_others(neutral_photo, tmp_path, monkeypatch):
    profile = read_neutral(neutral_photo)
    profile["appearance"] = np.random.default_rng(0).normal(size=profile["appearance"].shape)
    save_profile(profile, tmp_path / "me")
    for name in profile.dtype.names:
        np.testing.assert_array_equal(read_neutral(tmp_path / "me")[name], profile[name])
    with monkeypatch.context() as patch:
        patch.setattr("liveau.pipeline.calibration.appearance_digest", lambda: "another network")
        assert np.isnan(read_neutral(tmp_path / "me")["appearance"]).all()
    save_profile(track_of_points(profile["points"][:, :68], profile["visible"][:, :68]), tmp_path / "me")
    with pytest.raises(liveau.ModelError, match="points must have shape"):
        load_profile(tmp_path / "me")
