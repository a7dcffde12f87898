# PyTorch, for the test that holds the engine to the network that the recipe trains.
python3 -m venv .venv
.venv/bin/pip install --quiet torch==2.13.0
