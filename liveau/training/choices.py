"""What `train` and `evaluate` offer. Importing this costs nothing, so the command line can."""

from typing import Literal, get_args

FeatureKind = Literal["learned", "papers", "points49", "points66", "lbp", "points66+lbp"]
CorVariant = Literal["lit", "ld", "full", "sor"]
TreeVariant = Literal["all", "sep", "single"]
LandmarkSource = Literal["tracker", "own"]
ProtocolName = Literal["cor", "lt"]

MethodName = Literal[
    "fused", "cor-lit", "cor-ld", "cor-full", "sor", "lt-all", "lt-sep", "lt-single",
    "mlr", "svm", "svr", "blt", "pretrained", "adapted",
]  # fmt: skip
METHOD_NAMES: tuple[MethodName, ...] = get_args(MethodName)
# Those that give a whole liveau model, as against one of the papers' methods.
WHOLE_MODELS = frozenset[MethodName]({"fused", "pretrained", "adapted"})

STRUCTURE_ROWS = 4000  # the LT paper's accuracy levels off here


def usual_features(own_landmarks: bool) -> FeatureKind:
    """The default kind of features. The learned features need the tracker's landmarks."""
    return "papers" if own_landmarks else "learned"
