"""MediaPipe's own FaceMesh on saved BGR frames. Run with a Python that has mediapipe 0.10.21: FRAMES.npy POINTS.npy"""

import sys

import mediapipe
import numpy as np

frames = np.load(sys.argv[1])
height, width = frames.shape[1:3]
with mediapipe.solutions.face_mesh.FaceMesh(refine_landmarks=True) as mesh:
    faces = [mesh.process(frame[..., ::-1].copy()).multi_face_landmarks[0] for frame in frames]
np.save(sys.argv[2], [[(p.x * width, p.y * height, p.z * width) for p in face.landmark] for face in faces])
