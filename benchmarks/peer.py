"""MediaPipe's Face Landmarker as its users run it. As a script: `peer.py TASK VIDEO FIRST COUNT` is a decoding loop."""

import sys

import cv2
import mediapipe
from mediapipe.tasks.python import BaseOptions, vision


class Peer:
    """With blendshapes, in video mode or in image mode."""

    def __init__(self, task, faces, *, video=True):
        mode = vision.RunningMode.VIDEO if video else vision.RunningMode.IMAGE
        options = vision.FaceLandmarkerOptions(BaseOptions(str(task)), mode, faces, output_face_blendshapes=True)
        self._landmarker = vision.FaceLandmarker.create_from_options(options)
        self.close = self._landmarker.close

    def count_faces(self, bgr, seconds=None):
        image = mediapipe.Image(mediapipe.ImageFormat.SRGB, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))
        if seconds is None:
            return len(self._landmarker.detect(image).face_blendshapes)
        return len(self._landmarker.detect_for_video(image, round(1000 * seconds)).face_blendshapes)


if __name__ == "__main__":
    task, video, first, count = sys.argv[1:]
    peer, capture = Peer(task, 1), cv2.VideoCapture(video)
    capture.set(cv2.CAP_PROP_POS_FRAMES, int(first))
    found = sum(peer.count_faces(capture.read()[1], frame / 30) for frame in range(int(count)))
    peer.close()
    sys.exit(0 if found else "MediaPipe found no face")
