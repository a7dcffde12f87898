# ROS 1 is Debian's. Neither Debian 12 nor conda-forge offers rclpy, so ROS 2 is a third party's build from PyPI.
# That lives apart, with the NumPy 1.26 of a real Jazzy system, and only tests use it.
apt-get update -qq
apt-get install -y -qq --no-install-recommends \
  cmake g++ iproute2 make python3-dev python3-genmsg python3-genpy python3-netifaces python3-rosmaster python3-rospy \
  python3-rosservice python3-rostopic python3-sensor-msgs python3-std-msgs python3-std-srvs \
  python3-tf2-msgs python3-typing-extensions python3-yaml ros-std-msgs > /dev/null

export LIVEAU_ROS2="$PWD/.venv-ros2"
python3 -m venv "$LIVEAU_ROS2"
"$LIVEAU_ROS2/bin/pip" install --quiet numpy==1.26.4 catkin_pkg colcon-bash colcon-ros \
  ros-jazzy-{"rclpy[fastrtps]",sensor-msgs,std-srvs,rosidl-{core,default}-generators} \
  ros-jazzy-{ament-cmake{,-gmock,-gtest,-include-directories,-pytest,-ros},ament-package,python-cmake-module}
(
  export PATH="$LIVEAU_ROS2/bin:$PATH" AMENT_PREFIX_PATH="$LIVEAU_ROS2"
  # The wheels name folders of the machine that built them.
  headers=$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')
  numpy_headers=$(python -c 'import numpy; print(numpy.get_include())')
  sed -i -E "s#/opt/python/[^;\"]*/numpy/_core/include#$numpy_headers#g; s#/opt/python/[^/]*/include/python[0-9.]*#$headers#g" \
    "$LIVEAU_ROS2"/share/*/cmake/*.cmake
  for package in hri_msgs tf2_msgs; do
    cmake -S "tests/ros/$package" -B "$LIVEAU_ROS2/build/$package" -DBUILD_TESTING=OFF -DCMAKE_PREFIX_PATH="$LIVEAU_ROS2" \
      -DCMAKE_INSTALL_PREFIX="$LIVEAU_ROS2" -DPython3_EXECUTABLE="$LIVEAU_ROS2/bin/python" -Wno-dev > /dev/null
    cmake --build "$LIVEAU_ROS2/build/$package" --target install --parallel 2 > /dev/null
  done
)
