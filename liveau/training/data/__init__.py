"""Labelled data sets: their layouts on disk, their labels, and the landmarks of their frames."""
