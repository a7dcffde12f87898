"""The manual's examples: Python is run, commands are run or, where they need hardware or data, parsed."""

import re
import shlex
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import cv2
import matplotlib
import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import liveau
from liveau.batch import workers
from liveau.cli.commands import app
from liveau.pipeline.calibration import read_neutral, save_profile
from tests.batch.media import write_video
from tools import reference

ROOT = Path(__file__).parents[1]
WORKED_STUDY = ROOT / "docs" / "study.md"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "liveau" / "models" / "README.md"]
PAGES += sorted((ROOT / "docs").glob("*.md"))
GUIDES = [page for page in PAGES if page != WORKED_STUDY]
RUN_AS_WRITTEN = "annotate", "inspect"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()]
    lines += [line for line in page.read_text("utf-8").splitlines() if line.startswith("    liveau ")]
    return [words[1:] for line in lines if (words := shlex.split(line, comments=True))[:1] == ["liveau"]]


@pytest.fixture
def study(tmp_path, demo_frames, monkeypatch):
    """The files that the examples name. The videos last 12 s, since one example starts at 10."""
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "clip.mp4", [cv2.resize(image, (320, 240)) for image in demo_frames[:48:4]], rate=1)
    for name in "p01/interview.mp4", "p01/film.mp4", "p02/film.mp4":
        Path("study", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy("clip.mp4", Path("study", name))
    cv2.imwrite("study/p01/rest.jpg", demo_frames[0])
    save_profile(read_neutral(Path("study/p01/rest.jpg")), Path("study/p02.neutral"))
    for name, table in zip(("people", "markers"), blocks(ROOT / "docs" / "batch.md", "csv"), strict=True):
        Path(f"study/{name}.csv").write_text(table)


@pytest.mark.parametrize("page", [page for page in GUIDES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, study, monkeypatch):
    stream = partial(liveau.stream, "clip.mp4", duration=0.3)
    monkeypatch.setattr(liveau, "stream", lambda camera=0, **options: stream(**options))
    random = np.random.default_rng(0)
    labels = random.integers(0, 6, (300, 2)).astype(float)
    features = np.tile(labels, 2) + random.normal(0, 0.5, (300, 4))
    names = {"liveau": liveau, "table": liveau.annotate("clip.mp4"), "set_brightness": [].append}
    names |= {"features": features, "new_features": features, "labels": labels, "known_labels": labels}
    for block in blocks(page, "python"):
        exec(block, names)


@pytest.mark.parametrize("page", [page for page in GUIDES if commands(page)], ids=lambda page: page.name)
def test_commands_run_or_parse(page, study, monkeypatch):
    monkeypatch.setattr(workers, "Processes", lambda count: workers.ThisProcess())  # they take seconds to start
    for name, *arguments in commands(page):
        if name in RUN_AS_WRITTEN and not {"--cluster", "--model"} & set(arguments) and ".liveau" not in str(arguments):
            done = CliRunner().invoke(app, [name, *arguments], catch_exceptions=False)
            assert done.exit_code == 0, done.output
        elif "--script" not in arguments:
            typer.main.get_command(app).commands[name].make_context(name, arguments)


@pytest.mark.filterwarnings("ignore:The MLE may be on the boundary")  # statsmodels says so of any variance under 0.01
def test_the_worked_study_finds_the_effect_that_was_put_into_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workers, "Processes", lambda count: workers.ThisProcess())
    matplotlib.use("agg")
    ((script, folder),) = re.findall(r"^python (\S+) (\S+)$", WORKED_STUDY.read_text("utf-8"), re.MULTILINE)
    subprocess.run([sys.executable, ROOT / script, folder], check=True)
    for name, shown in zip(("people", "markers"), blocks(WORKED_STUDY, "csv"), strict=True):
        assert Path(folder, f"{name}.csv").read_text().startswith(shown)
    (command,) = commands(WORKED_STUDY)
    done = CliRunner().invoke(app, command, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    assert "Warning" not in done.output
    names = {}
    for block in blocks(WORKED_STUDY, "python"):
        exec(block, names)

    fit, means = names["fit"], names["means"]
    (effect,) = (name for name in fit.params.index if name.endswith("[T.comedy]"))
    assert fit.converged
    assert fit.nobs == 8 * 4
    assert fit.conf_int().loc[effect, 0] > 0.2
    # In a balanced design, the mixed model's effect is the mean difference within people.
    assert fit.params[effect] == pytest.approx((means.loc["comedy"] - means.loc["documentary"]).mean())
    assert all(cv2.imread(name).std() > 10 for name in ("p01.png", "smiles.png"))
    assert liveau.__version__ in Path("results/methods.txt").read_text("utf-8")


def test_the_reference_is_up_to_date():
    stale = [path.name for path, text in reference.pages().items() if path.read_text("utf-8") != text]
    assert not stale, f"{' and '.join(stale)} no longer match the code: run `python -m tools.reference`"


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text("utf-8")))
    assert linked == {page.name for page in (ROOT / "docs").glob("*.md")}


@pytest.mark.parametrize(
    ("file", "pattern"),
    [
        ("CITATION.cff", r"^version: (.+)"),
        ("CHANGELOG.md", r"^## (.+)"),
        ("plugins/ros/package.xml", r"<version>(.+)<"),
    ],
)
def test_the_version_is_the_same_everywhere(file, pattern):
    assert re.search(pattern, (ROOT / file).read_text("utf-8"), re.MULTILINE)[1] == liveau.__version__


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
