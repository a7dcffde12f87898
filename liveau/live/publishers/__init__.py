"""Live results sent to other programs."""
