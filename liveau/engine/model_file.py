"""Models on disk."""

from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from liveau.choices import METHODS
from liveau.engine import cor, region, shape, tree
from liveau.engine.archive import LANDMARK_SCHEME, check_array, check_replaceable, open_archive, write_archive
from liveau.engine.features import Region, RegionTransform, Skin
from liveau.engine.model import WIDEST_SD, Fusion, Homes, Inputs, Model
from liveau.engine.paper_features import MESH_66, POINT_SHAPES, Block, Components, Coordinates, PaperTransform, Patterns
from liveau.files import MODELS, sha256_of
from liveau.units import LEVEL_COUNT, Unit

PRETRAINED = MODELS / "pretrained.liveau"
_KIND, _VERSION = "model", 2  # version 1 has no skins, no sides, and one home feature for each unit
_BLOCKS: dict[str, type[Block]] = {"components": Components, "coordinates": Coordinates, "patterns": Patterns}

Part = TypeVar(
    "Part",
    bound=shape.ShapeModel
    | region.RegionNetwork
    | region.SkinSummary
    | Homes
    | cor.CorParameters
    | tree.TreeParameters
    | Fusion
    | Inputs
    | Block,
)


def check_model_target(path: Path) -> None:
    """Raise OutputError if a model cannot be saved there, or would replace something else."""
    check_replaceable(path, _KIND)


def save_model(model: Model, path: Path) -> None:
    parts: dict[str, Any] = {"cor": model.cor, "tree": model.tree, "fusion": model.fusion, "homes": model.homes}
    regions = model.transform.regions if isinstance(model.transform, RegionTransform) else ()
    for number, (shape_model, network) in enumerate(regions):
        parts |= {f"shape{number}": shape_model, f"network{number}": network}
    header = {"units": model.units, "regions": len(regions), "about": model.about}
    if isinstance(model.transform, RegionTransform) and model.transform.skins:
        header["appearance_network"] = model.transform.appearance_network
        for number, skin in enumerate(model.transform.skins):
            parts |= {f"skin{number}": skin.summary, f"skin_network{number}": skin.network}
    if isinstance(model.transform, PaperTransform):
        blocks = {type(block).__name__.lower(): block for block in model.transform.blocks}
        parts, header = parts | blocks, header | {"landmarks": model.transform.scheme, "blocks": list(blocks)}
    if model.inputs is not None:
        parts["inputs"], header["inputs"] = model.inputs, True
    arrays = {f"{prefix}/{name}": value for prefix, part in parts.items() for name, value in part._asdict().items()}
    write_archive(path, _KIND, _VERSION, header, arrays)


def load_model(path: str | PathLike[str] | None = None) -> Model:
    """The pretrained model, or the one in a file. Raises ModelError, naming the cause, if it cannot be used."""
    file = PRETRAINED if path is None else Path(path)
    with open_archive(file, _KIND, _VERSION, POINT_SHAPES) as (header, arrays):
        if header["version"] == 1:
            arrays |= _added_in_version_2(arrays)
        model = Model(
            tuple(header["units"]),
            _paper_transform(header, arrays) if "blocks" in header else _learned_transform(header, arrays),
            _part(cor.CorParameters, "cor", arrays),
            _part(tree.TreeParameters, "tree", arrays),
            _part(Fusion, "fusion", arrays),
            _part(Homes, "homes", arrays),
            dict(header["about"]),
            sha256_of(file),
            _part(Inputs, "inputs", arrays) if header.get("inputs") else None,
        )
        _validate(model)
    return model


def _added_in_version_2(arrays: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """The arrays with which a version 1 model gives the values that it gave."""
    homes = Homes.single(arrays["fusion/home_features"])._asdict()
    return {"fusion/sd_limit": np.array(WIDEST_SD)} | {f"homes/{name}": array for name, array in homes.items()}


def _learned_transform(header: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> RegionTransform:
    if header["landmarks"] != LANDMARK_SCHEME:
        raise ValueError(f"its regions need {LANDMARK_SCHEME} landmarks, not {header['landmarks']}")
    regions, skins, appearance_network = [], [], header.get("appearance_network", "")
    for number in range(header["regions"]):
        shape_model = _part(shape.ShapeModel, f"shape{number}", arrays)
        network = _part(region.RegionNetwork, f"network{number}", arrays)
        shape.validate(shape_model)
        region.validate(network, shape_model.input_count, len(shape_model.evidence))
        regions.append(Region(shape_model, network))
        if appearance_network:
            summary = _part(region.SkinSummary, f"skin{number}", arrays)
            skins.append(Skin(summary, _part(region.RegionNetwork, f"skin_network{number}", arrays)))
            region.validate_skin(*skins[-1], shape_model.input_count, len(shape_model.evidence))
    return RegionTransform(regions, skins, appearance_network)


def _paper_transform(header: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> PaperTransform:
    blocks = [_part(_BLOCKS[name], name, arrays) for name in header["blocks"]]
    for block in blocks:
        block.validate(min(POINT_SHAPES[header["landmarks"]][0], len(MESH_66)))
    return PaperTransform(blocks, header["landmarks"])


def _part(kind: type[Part], prefix: str, arrays: dict[str, NDArray[Any]]) -> Part:
    stored = (arrays[f"{prefix}/{name}"] for name in kind._fields)
    return cast(Part, kind._make(np.ascontiguousarray(array) if array.ndim else array.item() for array in stored))


def _validate(model: Model) -> None:
    units, features, fusion = len(model.fitted_units), model.transform.feature_count, model.fusion
    if len(set(model.units)) < len(model.units) or any(Unit.parse(unit).name != unit for unit in model.units):
        raise ValueError("its units must be distinct names like AU12 or AU12_left")
    inputs = model.columns
    for name, columns in (
        ("inputs cor", inputs.cor),
        ("inputs tree", inputs.tree),
        ("homes features", model.homes.features.ravel()),
    ):
        check_array(name, columns, np.int64, None)
        if ((columns < 0) | (columns >= features)).any():
            raise ValueError(f"{name} must lie between 0 and {features - 1}")
    cor.validate(model.cor, len(inputs.cor), units)
    tree.validate(model.tree, len(inputs.tree), units)
    if not model.cor.thresholds.shape[1] + 1 == model.tree.label_tables.shape[2] <= LEVEL_COUNT:
        raise ValueError(f"COR and the tree must have the same levels, {LEVEL_COUNT} at most")
    check_array("fusion cor_shares", fusion.cor_shares, np.float64, units)
    check_array("fusion sd_scales", fusion.sd_scales, np.float64, len(METHODS), units)
    check_array("homes features", model.homes.features, np.int64, units, 2)
    check_array("homes lead_shares", model.homes.lead_shares, np.float64, units)
    if not (isinstance(fusion.sd_limit, float) and 0 < fusion.sd_limit <= WIDEST_SD):
        raise ValueError(f"fusion sd_limit must lie between 0 and {WIDEST_SD}")
    if (np.abs(model.homes.lead_shares - 0.5) > 0.5).any():
        raise ValueError("homes lead_shares must lie between 0 and 1")
    if (np.abs(fusion.cor_shares - 0.5) > 0.5).any() or (fusion.sd_scales <= 0).any():
        raise ValueError("fusion cor_shares must lie between 0 and 1, and sd_scales be positive")
