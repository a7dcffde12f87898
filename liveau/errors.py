"""Failures that a user can put right. The command line prints each as one line."""


class LiveauError(Exception):
    """Base of every error that names a cause for the user."""


class InputError(LiveauError):
    """A video, photo or array cannot be used."""


class OutputError(LiveauError):
    """A result cannot be written."""


class ModelError(LiveauError):
    """A model or a neutral-face profile cannot be used."""
