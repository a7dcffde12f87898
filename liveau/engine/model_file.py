"""Models on disk."""

import hashlib
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from liveau.choices import METHODS
from liveau.engine import cor, region, shape, tree
from liveau.engine.archive import check_array, open_archive, write_archive
from liveau.engine.features import FeatureTransform, Region
from liveau.engine.model import Fusion, Model
from liveau.units import LEVEL_COUNT

PRETRAINED = Path(__file__).parents[1] / "models" / "pretrained.liveau"
_KIND, _VERSION = "model", 1

Part = TypeVar("Part", shape.ShapeModel, region.RegionNetwork, cor.CorParameters, tree.TreeParameters, Fusion)


def save_model(model: Model, path: Path) -> None:
    parts: dict[str, Any] = {"cor": model.cor, "tree": model.tree, "fusion": model.fusion}
    for number, (shape_model, network) in enumerate(model.transform.regions):
        parts |= {f"shape{number}": shape_model, f"network{number}": network}
    arrays = {f"{prefix}/{name}": value for prefix, part in parts.items() for name, value in part._asdict().items()}
    header = {"units": model.units, "regions": len(model.transform.regions), "about": model.about}
    write_archive(path, _KIND, _VERSION, header, arrays)


def load_model(path: str | PathLike[str] | None = None) -> Model:
    """The pretrained model, or the one in a file. Raises ModelError, naming the cause, if it cannot be used."""
    file = PRETRAINED if path is None else Path(path)
    with open_archive(file, _KIND, _VERSION) as (header, arrays):
        regions = []
        for number in range(header["regions"]):
            shape_model = _part(shape.ShapeModel, f"shape{number}", arrays)
            network = _part(region.RegionNetwork, f"network{number}", arrays)
            shape.validate(shape_model)
            region.validate(network, shape_model.input_count, len(shape_model.evidence))
            regions.append(Region(shape_model, network))
        model = Model(
            tuple(header["units"]),
            FeatureTransform(regions),
            _part(cor.CorParameters, "cor", arrays),
            _part(tree.TreeParameters, "tree", arrays),
            _part(Fusion, "fusion", arrays),
            dict(header["about"]),
            hashlib.sha256(file.read_bytes()).hexdigest(),
        )
        _validate(model)
    return model


def _part(kind: type[Part], prefix: str, arrays: dict[str, NDArray[Any]]) -> Part:
    stored = (arrays[f"{prefix}/{name}"] for name in kind._fields)
    return kind._make(np.ascontiguousarray(array) if array.ndim else array.item() for array in stored)


def _validate(model: Model) -> None:
    units, features, fusion = len(model.units), model.transform.feature_count, model.fusion
    if len(set(model.units)) < units or not all(unit.startswith("AU") and unit[2:].isdigit() for unit in model.units):
        raise ValueError("its units must be distinct names like AU12")
    cor.validate(model.cor, features, units)
    tree.validate(model.tree, features, units)
    if not model.cor.thresholds.shape[1] + 1 == model.tree.label_tables.shape[2] <= LEVEL_COUNT:
        raise ValueError(f"COR and the tree must have the same levels, {LEVEL_COUNT} at most")
    check_array("fusion cor_shares", fusion.cor_shares, np.float64, units)
    check_array("fusion sd_scales", fusion.sd_scales, np.float64, len(METHODS), units)
    check_array("fusion home_features", fusion.home_features, np.int64, units)
    if (np.abs(fusion.cor_shares - 0.5) > 0.5).any() or (fusion.sd_scales <= 0).any():
        raise ValueError("fusion cor_shares must lie between 0 and 1, and sd_scales be positive")
    if ((fusion.home_features < 0) | (fusion.home_features >= features)).any():
        raise ValueError(f"fusion home_features must lie between 0 and {features - 1}")
