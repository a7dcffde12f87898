# The defaults. docs/ros.md explains each.
/**:
  ros__parameters:
    model: ""
    method: fused
    neutral: ""
    max_faces: 4
    mirrored: false
    camera_info: ""
    compressed: false
    best_effort: false
    id_prefix: ""
    crop_width: 128
    crop_height: 128
    face_timeout: 0.5
    image_timeout: 2.0
