"""One ONNX network with buffers that onnxruntime reads and writes in place."""

import os
from pathlib import Path

import numpy as np

from liveau.errors import ModelError
from liveau.records import Floats32

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at import
import onnxruntime

GOOGLE_NETWORKS = Path(__file__).with_name("networks")


def built(path: Path) -> Path:
    if not path.exists():
        raise ModelError(f"the face network {path} is missing: install liveau with pip, which builds it")
    return path


class Network:
    """Fill `input`, call `run`, read `outputs`. The next run overwrites them."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            built(path).read_bytes(), options, providers=["CPUExecutionProvider"]
        )
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self._binding = self._session.io_binding()
        (given,) = self._session.get_inputs()
        self.input: Floats32 = np.zeros(given.shape[1:], np.float32)
        self._binding.bind_input(given.name, "cpu", 0, np.float32, given.shape, self.input.ctypes.data)
        self.outputs: dict[str, Floats32] = {}
        for made in self._session.get_outputs():
            buffer = self.outputs[made.name] = np.zeros(made.shape[1:], np.float32)
            self._binding.bind_output(made.name, "cpu", 0, np.float32, made.shape, buffer.ctypes.data)

    def run(self) -> None:
        self._session.run_with_iobinding(self._binding)
