"""Scoring models, and comparing methods by subject as the papers do."""
