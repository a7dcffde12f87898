"""liveau in ROS: images in, the ROS4HRI face topics (REP-155) out.

python -m liveau_ros --ros-args -r image:=/camera/image_raw
python -m liveau_ros --ros1 image:=/camera/image_raw
"""
