"""The stages joined: one frame at a time, or a whole file."""
