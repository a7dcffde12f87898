"""What `liveau inspect` shows of a model: its card, and the papers' figures."""
