apt-get update -qq
apt-get install -y -qq --no-install-recommends libegl1 libgl1 libgles2 libglib2.0-0 libsm6 iproute2 xauth xvfb > /dev/null

# MediaPipe's own FaceMesh, the reference for our landmarks. Its pins clash with liveau's, so it lives apart.
python3 -m venv .venv-facemesh
.venv-facemesh/bin/pip install --quiet --no-compile mediapipe==0.10.21
export LIVEAU_FACEMESH_PYTHON="$PWD/.venv-facemesh/bin/python"

# The mediapipe extra, by the recipe in docs/install.md. Its OpenCV has windows.
python3 -m venv .venv-mediapipe
.venv-mediapipe/bin/pip install --quiet --no-compile -e ".[mediapipe]"
.venv-mediapipe/bin/pip uninstall --quiet -y opencv-python-headless opencv-python opencv-contrib-python
.venv-mediapipe/bin/pip install --quiet opencv-contrib-python
export LIVEAU_MEDIAPIPE_PYTHON="$PWD/.venv-mediapipe/bin/python"
