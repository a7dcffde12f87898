# MediaPipe's own FaceMesh, the reference for our landmarks. Its pins clash with liveau's, so it lives apart.
apt-get update -qq
apt-get install -y -qq --no-install-recommends libgl1 libglib2.0-0 iproute2 > /dev/null
python3 -m venv .venv-facemesh
.venv-facemesh/bin/pip install --quiet mediapipe==0.10.21
export LIVEAU_FACEMESH_PYTHON="$PWD/.venv-facemesh/bin/python"
