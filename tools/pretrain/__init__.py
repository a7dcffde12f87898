"""The recipe for the pretrained model: `python -m tools.pretrain DATA`."""
