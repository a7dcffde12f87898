"""Slow, obvious references. They import nothing from liveau."""
