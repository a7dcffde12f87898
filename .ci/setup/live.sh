# The live tests' counterparts: two browsers, an MQTT broker, a stream server, and a compiler for the fake camera.
apt-get update -qq
apt-get install -y -qq --no-install-recommends \
  chromium ffmpeg firefox-esr fonts-dejavu-core gcc iproute2 libc6-dev mosquitto openssl > /dev/null
micromamba create -y -q -p "$PWD/.venv-mediamtx" -c conda-forge mediamtx
export PATH="$PATH:$PWD/.venv-mediamtx/bin"
