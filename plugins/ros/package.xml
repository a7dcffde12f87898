<?xml version="1.0"?>
<package format="3">
  <name>liveau_ros</name>
  <version>0.2.0</version>
  <description>Facial Action Unit intensities from a camera topic, published as ROS4HRI (REP-155) topics.</description>
  <!-- The format demands an address. The project has none, so this one is reserved never to exist. -->
  <maintainer email="maintainers@liveau.invalid">The liveau project</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>

  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>hri_msgs</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>launch_xml</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
