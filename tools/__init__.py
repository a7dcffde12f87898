"""What builds the package's assets. Not installed with liveau."""
