cmake_minimum_required(VERSION 3.20)
project(liveau_ros NONE)

find_package(ament_cmake REQUIRED)

# The Python package comes with liveau itself, so that the two always match.
install(PROGRAMS scripts/node DESTINATION lib/${PROJECT_NAME})
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME})

ament_package()
