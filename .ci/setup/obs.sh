# OBS Studio, with a virtual screen and software OpenGL. Its tests keep it inside a network namespace.
apt-get update -qq
apt-get install -y -qq --no-install-recommends \
  obs-studio obs-plugins libgl1-mesa-dri xvfb xdotool fonts-dejavu-core gcc libc6-dev iproute2 > /dev/null
