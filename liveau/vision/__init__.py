"""Frames become Landmarks."""
