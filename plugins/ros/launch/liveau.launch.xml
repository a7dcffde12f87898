<launch>
  <arg name="image" default="image_raw" description="The camera's topic: Image, or CompressedImage if it ends in /compressed"/>
  <arg name="parameters" default="$(find-pkg-share liveau_ros)/config/liveau.yaml" description="A file of parameters"/>

  <node pkg="liveau_ros" exec="node" name="liveau" output="screen">
    <param from="$(var parameters)"/>
    <remap from="image" to="$(var image)"/>
  </node>
</launch>
