# A recent Python, beside the oldest that the tests run on. .ci/check-install installs liveau's wheel on it.
micromamba create -y -q -p "$PWD/.venv-newest" -c conda-forge python=3.14
export LIVEAU_OTHER_PYTHON="$PWD/.venv-newest/bin/python"
