"""Files and photos become Frames."""
