"""What a user with a damaged install is told."""

import os

import pytest

from tests.conftest import run_liveau


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("typer.py", "import its_dependency", "typer cannot be imported (No module named 'its_dependency')"),
        ("numpy.py", "raise OSError('no library\\nto load')", "numpy cannot be imported (no library to load)"),
        ("numpy.so", "not a library", "numpy cannot be imported ("),
        ("typer.py", "def cut_sho", "(typer.py, line 1)"),
    ],
    ids=["missing dependency", "error while loading", "damaged library", "truncated source"],
)
def test_a_package_that_cannot_be_imported_is_named_in_one_line(name, content, said, tmp_path):
    (tmp_path / name).write_text(content)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", ".")])}
    done = run_liveau("annotate", "clip.mp4", "-o", tmp_path / "out", env=environment)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert said in line
    assert line.endswith("install liveau and its dependencies again")
