"""Results become tables and pictures."""
