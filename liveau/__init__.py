"""Facial Action Unit intensities from video, in real time, on a CPU."""
