import argparse
from pathlib import Path

from tools.pretrain.recipe import Recipe

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        "python -m tools.pretrain", description="Render, train, cross-validate, and write liveau/models with its card."
    )
    parser.add_argument("data", type=Path, help="the folder that holds portraits/, rig/ and clips/")
    parser.add_argument("--work", type=Path, default=Path("build/pretrain"), help="keeps finished steps (about 5 GB)")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    Recipe(arguments.data, arguments.work / f"seed{arguments.seed}", arguments.seed).run()
