import io
import json
import zipfile

import numpy as np
import pytest

import liveau
from liveau.engine.model_file import PRETRAINED, save_model


def rewritten(tmp_path, name, change):
    """The pretrained model with one member changed, or removed if `change` returns None."""
    path = tmp_path / "changed.liveau"
    with zipfile.ZipFile(PRETRAINED) as source, zipfile.ZipFile(path, "w") as target:
        for member in source.namelist():
            content = change(source.read(member)) if member == name else source.read(member)
            if content is not None:
                target.writestr(member, content)
    return path


def array_change(change):
    def apply(content):
        buffer = io.BytesIO()
        np.save(buffer, change(np.load(io.BytesIO(content))), allow_pickle=True)
        return buffer.getvalue()

    return apply


def test_the_pretrained_file_is_small_and_survives_a_round_trip(tmp_path):
    save_model(liveau.load_model(), tmp_path / "copy.liveau")
    assert (tmp_path / "copy.liveau").read_bytes() == PRETRAINED.read_bytes()
    assert PRETRAINED.stat().st_size < 4e6


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"version": 3}, "newer liveau"),
        ({"landmarks": "dlib-68"}, "is for dlib-68 landmarks"),
        ({"format": "liveau-profile"}, "is not a liveau model"),
        ({"units": ["AU01"]}, "must have shape"),
        ({"regions": 3}, "lacks"),
    ],
)
def test_a_wrong_header_is_named(tmp_path, entry, cause):
    path = rewritten(tmp_path, "header.json", lambda content: json.dumps(json.loads(content) | entry))
    with pytest.raises(liveau.ModelError, match=cause):
        liveau.load_model(path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: None,
        lambda content: content[:-4],
        array_change(lambda array: array.astype(object)),
        array_change(lambda array: array[:-1] if array.ndim else array[None, None]),
        array_change(lambda array: array * np.nan if array.dtype.kind == "f" else array + 10**6),
    ],
    ids=["missing", "cut", "pickled", "shorter", "out of range"],
)
def test_damage_to_any_array_is_refused(tmp_path, damage):
    with zipfile.ZipFile(PRETRAINED) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy") and np.load(archive.open(name)).size]
    for name in names:
        with pytest.raises(liveau.ModelError, match=r"changed\.liveau"):
            liveau.load_model(rewritten(tmp_path, name, damage))


@pytest.mark.parametrize("content", [None, b"", b"not a model", PRETRAINED.read_bytes()[:5000]], ids=range(4))
def test_a_file_that_is_no_model_is_refused(tmp_path, content):
    if content is not None:
        (tmp_path / "model").write_bytes(content)
    with pytest.raises(liveau.ModelError, match="model"):
        liveau.load_model(tmp_path / "model")


def test_saving_never_replaces_another_kind_of_file(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(liveau.OutputError, match="not a liveau model"):
        save_model(liveau.load_model(), tmp_path / "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "mine"
