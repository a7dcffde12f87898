import tempfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from liveau import LiveauError
from liveau.batch import workers
from liveau.cli.commands import app
from tests.conftest import run_liveau
from tests.training.drawn import DISFA_AUS, write, write_video


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    """Run a command in this process, without workers, which take seconds to start."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workers, "Processes", lambda count: workers.ThisProcess())
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)))


def test_train_then_score_the_model(study, tmp_path, invoke):
    trained = run_liveau(
        "train", study.parent, "-o", "mine.liveau", "--adapt", "-j", 1, "--cache", "kept", cwd=tmp_path
    )
    assert trained.returncode == 0, trained.stderr
    assert "On 1 of 2 subjects" in trained.stdout
    assert "Warning: AU12 has too few examples" in trained.stderr

    scored = invoke("evaluate", study, "--model", "mine.liveau", "-o", "scores.csv", "--cache", "kept")

    assert "Tracking" not in scored.stderr
    scores = pd.read_csv("scores.csv").set_index(["metric", "method", "unit"]).value
    assert scores["icc", "fused", "AU12"] > 0.8
    assert f"{scores['icc', 'fused', 'mean']:.2f}" == scored.stdout.splitlines()[3].split()[-1]


@pytest.mark.parametrize(
    "options", [["--adapt"], ["--penalty", 1, "--states", 4, "--structure-rows", 60]], ids=["adapted", "new"]
)
def test_one_sided_codes_are_learned_and_scored_and_no_track_stays_on_disk(
    demo_frames, tmp_path, invoke, options, monkeypatch
):
    """Each face smiles with one half alone. The picture's left is the person's right."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    lines, fade = ["source,subject,frame,codes"], np.linspace(-8, 9, 640).clip(0, 1)[:, None]
    halves = {"R12D": 1 - fade, "L12D": fade}
    for subject, light in ("ann", 1.0), ("ben", 0.8):
        codes = [code for code in ("0", "R12D", "0", "L12D") for _ in range(8)]
        shares = [halves.get(code, 0) for code in codes]
        images = [light * (share * demo_frames[42] + (1 - share) * demo_frames[0]) for share in shares]
        write_video(tmp_path / f"{subject}.avi", [image.astype(np.uint8) for image in images], 10)
        lines += [f"{subject}.avi,{subject},{frame},{code}" for frame, code in enumerate(codes)]
    write(tmp_path / "labels.csv", "\n".join(lines))

    trained = invoke("train", "labels.csv", "-o", "mine.liveau", *options)
    assert trained.exit_code == 0, trained.exception
    assert invoke("evaluate", "labels.csv", "--model", "mine.liveau", "-o", "scores.csv").exit_code == 0

    scores = pd.read_csv("scores.csv").query("metric == 'icc' and method == 'fused'").set_index("unit").value
    assert scores[["AU12", "AU12_left", "AU12_right"]].min() > 0.7
    left_behind = {path.name for path in tmp_path.iterdir()} - {"ann.avi", "ben.avi", "labels.csv"}
    assert left_behind == {"mine.liveau", "scores.csv"}


def test_adapting_can_be_cross_validated_against_the_pretrained_model(study, invoke):
    assert invoke("evaluate", study, "--methods", "pretrained,adapted", "--noise", 50, "-o", "s.csv").exit_code == 0
    scores = pd.read_csv("s.csv").query("metric == 'r' and unit == 'mean'").set_index(["method", "condition"]).value
    assert scores["adapted", "clean"] > max(0.8, scores["adapted", "noise 50%"])
    assert len(scores) == 6


def test_scores_as_a_page_tell_of_every_frame_without_a_face(study, invoke):
    cv2.imwrite("wall.png", np.zeros((90, 90, 3), np.uint8))
    labels = study.read_text().replace("ann.avi", str(study.with_name("ann.avi"))).splitlines()
    rows = [row for row in labels if "ben" not in row] + ["wall.png,cy,0,0,0"]
    Path("labels.csv").write_text("\n".join(rows))
    for _ in range(2):  # a page of ours may be replaced
        found = invoke("evaluate", "labels.csv", "-o", "scores.html", "--mirrored")
    page = Path("scores.html").read_text("utf-8")
    assert page.startswith("<!doctype html>")
    assert "without a face are left out: wall.png (1 of 1)" in page
    assert f" {found.stdout.splitlines()[3].split()[-1]} </span>" in page


def test_a_protocol_prints_its_table_and_its_verdict(disfa, invoke):
    found = invoke(
        "evaluate", disfa, "--protocol", "cor", "--landmarks", "own", "--methods", "cor-lit,sor", "--folds", 2
    )
    assert "features points49, averaged over 2 folds" in found.stdout
    assert "cor-lit over sor, by mean ICC: " in found.stdout
    assert "The paper has no figures for this data set" in found.stdout


def test_the_rendered_set_reads_as_disfa(data, tmp_path, invoke):
    from tools.disfa_like import render_set

    render_set(data, tmp_path / "set", subjects=1, frames=30, seed=0)
    lines = invoke("evaluate", "set").stdout.splitlines()
    assert lines[0] == "30 frames of 1 subject(s)"
    assert lines[2].split()[1:-1] == [f"AU{unit:02}" for unit in DISFA_AUS]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("train {disfa} -o model", "lacks the video or pictures of SN001: pass --landmarks own"),
        ("train {disfa} -o model --landmarks own --features learned", "need the tracker's landmarks"),
        ("train {disfa} -o model --landmarks own --features lbp", "LBP features follow the tracker's points"),
        ("train {study} -o model --landmarks own", "has no landmarks of its own"),
        ("train {study} -o {study}", "exists and is not a liveau model"),
        ("train {study} -o {study}/model", "is not a folder that you may write to"),
        ("train nowhere -o model", "cannot read nowhere"),
        ("evaluate {study} -o {study}", "exists and is not a table of liveau's scores"),
        ("evaluate {study} --methods sor --folds 3", "3 folds need 3 subjects or more, and the data has 2"),
        ("evaluate {study} --methods adapted --features papers", "need --features learned"),
    ],
)
def test_a_mistake_is_one_line(invoke, disfa, study, arguments, complaint):
    error = invoke(*(word.format(disfa=disfa, study=study) for word in arguments.split())).exception
    assert isinstance(error, LiveauError)
    assert complaint in str(error)


@pytest.mark.parametrize(
    "arguments",
    [
        "train data -o model --adapt --tree sep",
        "evaluate data --methods cor",
        "evaluate data --folds 3",
        "evaluate data -o scores.xlsx",
        "evaluate data --protocol lt --noise 150",
        "evaluate data --protocol lt --model mine",
    ],
)
def test_a_wrong_call_exits_with_2(invoke, arguments):
    assert invoke(*arguments.split()).exit_code == 2
