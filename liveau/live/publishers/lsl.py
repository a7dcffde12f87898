"""Lab Streaming Layer, for recording beside EEG and other signals."""

import math
import socket
from time import perf_counter

from liveau.errors import OutputError
from liveau.live.message import VERSION, LiveResult
from liveau.live.publishers.address import Address
from liveau.outputs.schema import number_columns

_BUFFERED = 30  # hundreds of samples, kept for an inlet that falls behind


class LslPublisher:
    """One stream per place for a face, and one sample per frame in each. Pushing a sample never waits."""

    def __init__(self, address: Address, units: tuple[str, ...]) -> None:
        try:
            import pylsl
        except (ImportError, RuntimeError) as error:  # RuntimeError: pylsl without its native library
            raise OutputError("publishing to LSL needs pylsl and liblsl: pip install 'liveau[lsl]'") from error
        self._clock, self._outlets = pylsl.local_clock, []
        columns = number_columns(units)
        self._nobody = [math.nan] * (len(columns) - columns.index("face"))
        for slot in range(address.faces):
            name = f"{address.host}-{slot}" if slot else address.host
            # No nominal rate, or readers would respace the timestamps. By its source id an inlet finds a restart.
            identity = f"liveau:{socket.gethostname()}:{name}"
            info = pylsl.StreamInfo(name, "FACS", len(columns), pylsl.IRREGULAR_RATE, "double64", identity)
            info.set_channel_labels(columns)
            info.desc().append_child_value("version", str(VERSION))
            try:
                self._outlets.append(pylsl.StreamOutlet(info, max_buffered=_BUFFERED))
            except RuntimeError as error:
                raise OutputError(f"cannot publish to {address.shown}: LSL found no network or free port") from error

    def write(self, result: LiveResult) -> None:
        captured, rows = self._clock() - (perf_counter() - result.clock), result.rows
        for slot, outlet in enumerate(self._outlets):
            outlet.push_sample(rows[slot] if slot < len(rows) else rows[0][:2] + self._nobody, captured)

    def close(self) -> None:
        self._outlets.clear()  # pylsl ends an outlet when it is collected
