"""`liveau inspect`: what the card and the figures say of models whose truth is known, and the command itself."""

import io
from dataclasses import replace

import cv2
import numpy as np
import pytest
from matplotlib.colors import same_color
from numpy.testing import assert_allclose, assert_array_equal
from rich.console import Console
from scipy.stats import kendalltau, norm
from sklearn.metrics import mutual_info_score
from typer.testing import CliRunner

from liveau import InputError, ModelError, OutputError, load_model
from liveau.choices import METHODS
from liveau.cli.commands import app
from liveau.engine.archive import LANDMARK_SCHEME
from liveau.engine.cor import CorParameters
from liveau.engine.model import Fusion, Homes, Inputs, Model
from liveau.engine.model_file import save_model
from liveau.engine.paper_features import (
    DISFA_PLUS_SCHEME,
    MESH_66,
    REFERENCE_SHAPE,
    TEXTURE_SHAPE,
    Components,
    Coordinates,
    PaperTransform,
    Patterns,
)
from liveau.engine.tree import TreeParameters
from liveau.training.figures import card, copulas, facts, structure
from liveau.training.figures.anatomy import anatomy_of
from liveau.training.figures.expressions import parse_expression
from liveau.training.figures.faces import faces_figure, generated_features
from liveau.training.figures.gallery import NAMES
from liveau.training.figures.page import BLUE, RED
from liveau.training.tree import fit_tree
from tests.references import cor as cor_reference
from tests.references import tree as tree_reference

UNITS = "AU01", "AU12", "AU99"
KINDS = "coordinates", "a tree per unit", "49 points", "components", "texture", "coordinates and texture"

# AU01 lifts the brows and AU12 widens the mouth. AU99 moves nothing.
MOVES = np.zeros((3, 66, 2))
MOVES[0, 17:27, 1], MOVES[1, [48, 54], 0] = -4, [-5, 5]


def known_model(kind, edges=((0, 1), (2, 1))):
    """Each unit has a hidden node of two states, at rest and at level 3, whose features are those of the moved face."""
    random, count = np.random.default_rng(0), 49 if kind in ("49 points", "components") else 66
    # The model's own frame is smaller than the figures', tilted and elsewhere.
    frame = 0.01 * np.array([[0.96, 0.28], [-0.28, 0.96]])
    rest, moves = REFERENCE_SHAPE[-count:] @ frame + 7, (MOVES[:, -count:] @ frame).reshape(3, -1)
    scale, axes = random.uniform(0.5, 2, 2 * count), np.linalg.qr(moves[:2].T)[0] * [2, 3]
    patches = np.eye(36)[[1, 27, 0]] * [[2], [2], [0]]
    parts = {
        "coordinates": (Coordinates(rest, rest.ravel(), scale), moves / scale),
        "components": (Components(rest, rest.ravel(), np.eye(2 * count), axes), moves @ axes),
        "texture": (Patterns(np.zeros(TEXTURE_SHAPE), np.ones((*TEXTURE_SHAPE, 1))), patches),
    }
    blocks, changes = zip(
        *([part for name, part in parts.items() if name in kind] or [parts["coordinates"]]), strict=True
    )
    changes = np.hstack(changes)

    features = np.arange(changes.shape[1])
    if kind == "a tree per unit":
        leaves, parents = np.tile(features, 2), np.repeat([0, 1], len(features))
    else:
        leaves, parents = features, np.abs(changes[:2]).argmax(axis=0)
    means = changes[parents, leaves][:, None] * [0, 1]
    priors, tables = np.tile([0.75, 0.25], (3, 2, 1)), np.tile(np.eye(4)[[0, 3]] * (1 - 4e-12) + 1e-12, (3, 1, 1))
    tree = tree_reference.make_model([-1, -1, -1], priors, parents, means, np.ones_like(means), [0, 1, 2], tables)
    cor = cor_reference.random_fields(random, 2, 3, edges, level_count=4)
    cor["theta"] = np.array([2.0, -6.0])[: len(edges)]
    return Model(
        UNITS,
        PaperTransform(blocks, DISFA_PLUS_SCHEME if kind == "49 points" else LANDMARK_SCHEME),
        CorParameters(**cor),
        TreeParameters(**tree),
        Fusion(np.full(3, 0.4), np.ones((len(METHODS), 3))),
        Homes.single(np.zeros(3, np.int64)),
        inputs=Inputs(features[:2], leaves),
    )


def texts(axes):
    return [text.get_text() for text in axes.texts]


def printed(model, width=200):
    console = Console(file=io.StringIO(), width=width)
    console.print(card.model_card(model))
    return " ".join(console.file.getvalue().split())


def inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def pretrained():
    return load_model()


@pytest.fixture
def model_file(tmp_path):
    save_model(known_model("coordinates", edges=()), tmp_path / "lab.liveau")
    return tmp_path / "lab.liveau"


@pytest.mark.parametrize("kind", KINDS)
def test_generated_faces_are_the_true_ones_for_every_kind_of_model(kind):
    model = known_model(kind)
    anatomy, count = anatomy_of(model), 49 if kind in ("49 points", "components") else 66
    rest, changes = generated_features(model, [{0: 0}, {0: 3}, {1: 3}, {0: 3, 1: 3}, {2: 3}])
    moves = np.tensordot([[0, 0], [1, 0], [0, 1], [1, 1], [0, 0]], MOVES[:2], 1) * (kind != "texture")
    faces = anatomy.face(rest + changes)
    assert_allclose(faces[:, MESH_66[-count:]], (REFERENCE_SHAPE + moves)[:, -count:], atol=1e-6)
    assert np.isfinite(faces).all(axis=(0, 2)).sum() == count

    # The features that a unit changes lie where it acts: above the eyes, or below the nose.
    assert (anatomy.places[np.abs(changes[1]) > 1e-6, 1] < 12).all()
    assert (anatomy.places[np.abs(changes[2]) > 1e-6, 1] > 50).all()


@pytest.mark.parametrize("kind", KINDS)
def test_every_unit_is_tagged_once_on_the_tree(kind):
    model = known_model(kind)
    faces = structure.structure_figure(model, anatomy_of(model)).axes[: 3 if kind == "a tree per unit" else 1]
    assert [text for axes in faces for text in texts(axes) if text.startswith("AU")] == list(UNITS)


def test_texture_shows_as_discs_on_the_patches_that_change():
    model = known_model("texture")
    discs = faces_figure(model, anatomy_of(model), [{1: 3}]).axes[0].collections[0]
    assert_array_equal(discs.get_offsets()[discs.get_sizes() > 1e-6], [[52.5, 67.5]])


@pytest.mark.parametrize(
    ("expression", "landmarks", "axis", "sign"),
    [
        ("AU02", [52, 159], 1, 1),  # brow to lid
        ("AU04", [65, 159], 1, -1),
        ("AU12", [61, 291], 0, 1),  # the mouth's width
        ("AU25", [13, 14], 1, 1),  # between the lips
        ("AU26", [2, 152], 1, 1),  # nose to chin
        ("AU43", [159, 145], 1, -1),  # between the lids
    ],
)
def test_the_pretrained_trees_faces_move_as_facs_says(pretrained, expression, landmarks, axis, sign):
    rest, changes = generated_features(pretrained, [parse_expression(expression, pretrained)])
    before, after = np.diff(anatomy_of(pretrained).face(np.vstack([rest, rest + changes]))[:, landmarks, axis])
    assert sign * (after - before) > 0.004 * np.ptp(REFERENCE_SHAPE[:, 0])


def test_learned_features_sit_on_their_own_evidence(pretrained):
    anatomy = anatomy_of(pretrained)
    evidence = [shape.indices[sides.any(axis=0)] for shape in pretrained.transform.shapes for sides in shape.evidence]
    mean_face = anatomy.face(pretrained.cor.feature_mean)
    for place, landmarks in zip(anatomy.places, evidence, strict=True):
        assert np.linalg.norm(mean_face[landmarks] - place, axis=1).min() < 1e-6


def test_the_graph_shows_sign_and_strength():
    ring, matrix, _ = copulas.graph_figure(known_model("coordinates")).axes
    weak, strong = ring.lines
    assert same_color([weak.get_color(), strong.get_color()], [BLUE, RED])
    assert weak.get_linewidth() < strong.get_linewidth()
    cells = {text.get_position(): text.get_text() for text in matrix.texts}
    assert cells == {(0, 1): "2.0", (1, 0): "2.0", (1, 2): "-6.0", (2, 1): "-6.0"}


@pytest.mark.parametrize("theta", [-20.0, -1e-4, 0.5, 6.0])
def test_kendalls_tau_is_that_of_draws_from_the_copula(theta):
    fields = cor_reference.random_fields(np.random.default_rng(0), 1, 2, [(0, 1)])
    fine = np.tile(norm.ppf(np.linspace(0, 1, 200)[1:-1]), (2, 1))
    model = CorParameters(**fields)._replace(theta=np.array([theta]), thresholds=fine)
    draws = cor_reference.sample_labels(model, np.tile(model.feature_mean, (20_000, 1)), np.random.default_rng(0))
    assert facts.kendall_tau(theta) == pytest.approx(kendalltau(*draws.T).statistic, abs=0.015)


def test_the_joint_tables_are_the_frequencies_of_labels_drawn_from_the_model():
    model, random = known_model("coordinates", edges=((0, 1), (1, 2))), np.random.default_rng(1)
    labels = cor_reference.sample_labels(model.cor, cor_reference.sample_features(model.cor, 100_000, random), random)
    for axes, (first, second) in zip(copulas.tables_figure(model).axes, [(1, 2), (0, 1)], strict=False):
        shown = np.zeros((4, 4))
        for text in axes.texts:
            shown[text.get_position()[::-1]] = float(text.get_text()) / 100
        assert (axes.get_ylabel(), axes.get_xlabel()) == (UNITS[first], UNITS[second])
        counts = np.histogram2d(labels[:, first], labels[:, second], np.arange(5) - 0.5)[0]
        assert_allclose(shown, counts / len(labels), atol=0.015)


@pytest.mark.parametrize("seed", range(3))
def test_edge_widths_are_the_mutual_information_by_enumeration(seed):
    model = tree_reference.random_model(np.random.default_rng(seed), [-1, 0, 1, -1, 1], 1, 1)
    states, (weights,), _ = tree_reference.enumerate_states(model, *np.full((2, 1, 1), np.nan))
    expected = np.zeros(5)
    for node in 1, 2, 4:
        joint = np.histogram2d(states[:, node], states[:, model["parents"][node]], 3, weights=weights)[0]
        expected[node] = mutual_info_score(None, None, contingency=(1e9 * joint).round())
    assert_allclose(structure.mutual_information(TreeParameters(**model)), expected, atol=1e-7)


def test_levels_that_training_never_saw_are_told_from_the_rest():
    random = np.random.default_rng(0)
    labels = np.column_stack([random.choice(levels, 300) for levels in ([0, 1], [0, 2, 5], [0])]).astype(float)
    tree = fit_tree(labels + 0.2 * random.standard_normal(labels.shape), labels)
    assert [np.flatnonzero(row).tolist() for row in facts.learned_levels(tree)] == [[0, 1], [0, 2, 5], [0]]
    assert_array_equal(facts.highest_levels(tree), [1, 5, 0])


def test_faces_are_named_in_numbers_or_in_facs_letters():
    model = known_model("coordinates")
    for text in "AU01=2,AU12=3", "1B+12C", " au1=b, 12 ":
        assert parse_expression(text, model) == {0: 2, 1: 3}
    mistakes = {"": "not a face", "AU12=": "not a face", "smile": "not a face", "AU12=-1": "not a face"}
    for text, cause in (mistakes | {"AU06": "no AU06", "12D": "end at 3", "1A+1B": "AU01 twice"}).items():
        with pytest.raises(InputError, match=cause):
            parse_expression(text, model)


def test_a_face_that_cannot_be_trusted_says_so():
    model = known_model("coordinates")
    figure = faces_figure(model, anatomy_of(model), [{0: 3}, {0: 2, 1: 3}, {2: 3}])
    assert [axes.get_title() for axes in figure.axes] == [
        "AU01 C\ninner brow raiser",
        "AU01 B + AU12 C\n(too rare in training to draw well)",
        "AU99 C\n(tied to no feature)",
    ]


def test_a_unit_on_the_same_node_as_a_raised_one_is_free_unless_named():
    model = known_model("coordinates")
    model = replace(model, tree=model.tree._replace(label_parents=np.array([0, 1, 1])))
    alone, both, contradictory = generated_features(model, [{1: 3}, {1: 3, 2: 3}, {1: 3, 2: 0}])[1]
    assert_allclose(alone, both, atol=1e-9)
    assert_allclose(contradictory, 0.25 * both, atol=1e-9)  # the labels cancel, and leave the node's prior


def test_the_card_reads_the_model_and_keeps_its_notes_as_text():
    about = {"data_set": "[bold]lab[/x]\x1b[2J", "tuning": {"penalty": [1, 10]}}
    text = printed(replace(known_model("49 points"), about=about))
    assert "cannot read video Features 98 landmark coordinates Levels 0 to 3 COR 2 features, 2 pair terms" in text
    assert "98 features, 3 trees, 3 hidden nodes of 2 states" in text
    assert r"Training data set '[bold]lab[/x]\x1b[2J' tuning: penalty 1, 10" in text
    assert "AU12 lip corner puller 25.0% 40% AU99 -6.0, AU01 +2.0" in text
    assert "ties AU99 to no feature" in text


def test_only_the_pretrained_model_gets_the_written_card(pretrained, tmp_path, monkeypatch):
    monkeypatch.setattr(card, "PRETRAINED_CARD", tmp_path / "README.md")
    card.PRETRAINED_CARD.write_text("It learned from **rendered** faces.")
    assert printed(pretrained).startswith("It learned from rendered faces.")
    assert "rendered" not in printed(known_model("texture"))


@pytest.mark.filterwarnings("error")
def test_the_command_draws_the_pretrained_model(pretrained, tmp_path):
    done = inspect("-o", tmp_path / "new" / "figures", "--face", "6C+12E", "--face", "AU43")
    assert done.exit_code == 0, done.stderr
    assert "Warning" not in done.stderr
    assert all(unit in done.stdout for unit in pretrained.units)
    page = (tmp_path / "new" / "figures" / "model.html").read_text("utf-8")
    assert all(part in page for part in (pretrained.digest, "lip corner puller", *(f'src="{n}.png"' for n in NAMES)))
    assert "…" not in printed(pretrained, width=60)
    for name in NAMES:
        picture = cv2.imread(str(tmp_path / "new" / "figures" / f"{name}.png"))
        assert (np.ptp(picture, axis=2) > 50).mean() > 0.001  # more than black text on white


def test_figures_replace_only_what_liveau_wrote(model_file, tmp_path):
    arguments, edited = (model_file, "-o", tmp_path / "out", "--format", "svg"), tmp_path / "out" / "lt-faces.svg"
    assert [inspect(*arguments).exit_code for _ in range(2)] == [0, 0]
    assert "no pair terms" in (tmp_path / "out" / "cor-tables.svg").read_text("utf-8")
    edited.write_text("mine")
    with pytest.raises(OutputError, match="--overwrite"):
        inspect(*arguments)
    assert edited.read_text() == "mine"
    assert inspect(*arguments, "--overwrite").exit_code == 0
    assert "<svg" in edited.read_text("utf-8")
    assert {path.name for path in edited.parent.iterdir()} == {
        "figures.liveau.json",
        "model.html",
        *(f"{n}.svg" for n in NAMES),
    }


def test_mistakes_write_nothing(model_file, tmp_path):
    for arguments, cause in (["--face", "AU12"], "-o"), (["--face", "AU06", "-o", tmp_path / "out"], "no AU06"):
        refused = inspect(model_file, *arguments)
        assert refused.exit_code == 2
        assert cause in refused.output
    with pytest.raises(OutputError, match="cannot write"):
        inspect(model_file, "-o", model_file)
    model_file.write_bytes(model_file.read_bytes()[:1000])
    with pytest.raises(ModelError, match="not a whole liveau model"):
        inspect(model_file, "-o", tmp_path / "out")
    assert list(tmp_path.iterdir()) == [model_file]
