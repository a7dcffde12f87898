"""The Action Units of FACS that liveau knows, and their intensity scale."""

LEVEL_LETTERS = "-ABCDE"
LEVEL_COUNT = len(LEVEL_LETTERS)

DESCRIPTIONS = {
    "AU01": "inner brow raiser",
    "AU02": "outer brow raiser",
    "AU04": "brow lowerer",
    "AU05": "upper lid raiser",
    "AU06": "cheek raiser",
    "AU07": "lid tightener",
    "AU09": "nose wrinkler",
    "AU10": "upper lip raiser",
    "AU12": "lip corner puller",
    "AU14": "dimpler",
    "AU15": "lip corner depressor",
    "AU16": "lower lip depressor",
    "AU17": "chin raiser",
    "AU18": "lip pucker",
    "AU20": "lip stretcher",
    "AU23": "lip tightener",
    "AU24": "lip pressor",
    "AU25": "lips part",
    "AU26": "jaw drop",
    "AU28": "lip suck",
    "AU43": "eyes closed",
}

# Below this share of visible evidence, a value is inferred from the rest of the face.
SEEN_THRESHOLD = 0.5


def unit_name(number: int) -> str:
    return f"AU{number:02}"
