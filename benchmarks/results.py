"""Measured cells, how they stand against their targets, and the JSON file that keeps them."""

from __future__ import annotations

import json
import platform
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path

from dask.system import CPU_COUNT

from benchmarks import targets
from benchmarks.timing import Timing

CPU, GPU_RESIDENT, GPU_WITH_TRANSFERS = "CPU", "GPU, resident", "GPU, with transfers"


@dataclass
class Cell:
    function: str
    rows: int
    columns: int
    dtype: str
    backend: str
    place: str
    matrices: int
    #: Our first call, on a few matrices: it compiles the kernels or loads them from the cache.
    first_call: float
    ours: Timing
    correct: bool
    copy: Timing
    peers: dict[str, Timing] = field(default_factory=dict)
    #: The peers that do not count, with the reason.
    excluded: dict[str, str] = field(default_factory=dict)

    @property
    def key(self) -> tuple[object, ...]:
        return self.function, self.rows, self.columns, self.dtype, self.backend, self.place

    @property
    def fastest_peer(self) -> str | None:
        """Among those that count and were timed in full."""
        timed = [name for name, t in self.peers.items() if t.runs and name not in self.excluded]
        return min(timed, key=lambda name: self.peers[name].seconds, default=None)

    @property
    def speed_up(self) -> float | None:
        peer = self.fastest_peer
        return None if peer is None else self.peers[peer].seconds / self.ours.seconds

    @property
    def copies(self) -> float:
        return self.ours.seconds / self.copy.seconds

    @property
    def target(self) -> float | None:
        if self.place == CPU:
            return targets.speed_up(self.function, self.columns, self.dtype)
        is_resident = self.place == GPU_RESIDENT
        return targets.gpu_speed_up(self.function, self.columns) if is_resident else None

    @property
    def below_target(self) -> bool:
        return bool(self.speed_up and self.target and self.speed_up < self.target)

    @property
    def missed(self) -> bool:
        return self.below_target and not (self.place == CPU and self.copies <= targets.COPIES)


def describe_machine(libraries: list[str]) -> str:
    processor = platform.processor() or platform.machine()
    if (cpuinfo := Path("/proc/cpuinfo")).exists():
        names = [line for line in cpuinfo.read_text().splitlines() if line.startswith("model name")]
        processor = names[0].partition(":")[2].strip() if names else processor
    distributions = metadata.packages_distributions()
    versions = [
        f"{name} {metadata.version(distributions[name][0])}"
        for name in dict.fromkeys(["dask", "numpy", "scipy", *libraries])
        if name in distributions
    ]
    return f"{processor}, {CPU_COUNT} cores; {', '.join(versions)}"


def load(path: Path) -> tuple[str, list[Cell]]:
    saved = json.loads(path.read_text())
    for entry in saved["cells"]:
        entry["ours"], entry["copy"] = Timing(*entry["ours"]), Timing(*entry["copy"])
        entry["peers"] = {name: Timing(*timing) for name, timing in entry["peers"].items()}
    return saved["machine"], [Cell(**entry) for entry in saved["cells"]]


def merge_into(path: Path, machine: str, cells: list[Cell]) -> None:
    """Add to the file; a cell that was measured before is replaced."""
    earlier = load(path)[1] if path.exists() else []
    merged = {cell.key: cell for cell in earlier + cells}
    lines = ",\n".join(json.dumps(asdict(cell)) for cell in merged.values())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'{{"machine": {json.dumps(machine)}, "cells": [\n{lines}\n]}}\n')
