"""A strict interpreter of PTX. A register is an array of bits over all threads of the grid.

Threads that are at the lowest place in the code run first, so those that diverge meet again.
An unknown instruction faults, and so does an access that is out of bounds or misaligned.
"""

import functools
import itertools
import re

import numpy as np

from tests.runtime.cuda.emulation.instructions import DTYPES, operation
from tests.runtime.cuda.emulation.memory import InvalidCall, require

_BITS = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
_DIRECTIVE = re.compile(r"\.(version|target|address_size|reg|local|pragma|param|visible)\b")
_MOST_BLOCKS_RUN = 1_000_000


@functools.lru_cache(maxsize=64)
def _parsed(text):
    """Runs of instructions that are entered only at their start, and the run of each label."""
    runs, labels = [[]], {}
    for line in re.sub(r"//.*", "", text).splitlines():
        line = line.strip()
        if line in ("", "{", "}", ")") or _DIRECTIVE.match(line):
            continue
        if line.endswith(":"):
            labels[line[:-1]] = len(runs)
            runs.append([])
            continue
        match = re.fullmatch(r"(?:@(!?%\w+)\s+)?([a-z][\w.]*)\s*(.*);", line)
        require(match, f"cannot read {line!r}")
        guard, opcode, rest = match.groups()
        name, *modifiers = opcode.split(".")
        require(guard is None or name == "bra", f"a guard on {opcode}")
        operands = re.findall(r"\{[^}]*\}|[^,\s][^,]*", rest)
        runs[-1].append((guard, name, tuple(modifiers), operands))
        if name in ("bra", "ret"):
            runs.append([])
    return runs, labels


@functools.cache
def _immediate(text, kind):
    if text[:2] in ("0f", "0d"):
        bits = np.array([int(text[2:], 16)], np.uint32 if text[1] == "f" else np.uint64)
        return bits.view(DTYPES[kind])
    if kind == "pred":
        return np.array([int(text) != 0])
    return np.array([int(text.rstrip("U"), 0) % 2**64], np.uint64).astype(DTYPES[kind])


class Program:
    def __init__(self, text):
        require(".ftz" not in text and ".approx" not in text, "arithmetic that is not IEEE's")
        self.name = re.search(r"\.entry (\w+)", text)[1]
        self.parameters = re.findall(r"\.param \.u64 (\w+)", text)
        self.local_bytes = sum(map(int, re.findall(r"__local_depot\d+\[(\d+)\]", text)))
        self.runs, self.labels = _parsed(text)

    def run(self, blocks, block_threads, arguments, allocation_at):
        """Returns how many instructions all threads have run."""
        require(len(arguments) == len(self.parameters), "the wrong number of arguments")
        with np.errstate(all="ignore"):
            return _Grid(self, blocks, block_threads, arguments, allocation_at).run()


class _Grid:
    def __init__(self, program, blocks, block_threads, arguments, allocation_at):
        self.program, self.allocation_at = program, allocation_at
        self.arguments = dict(zip(program.parameters, arguments, strict=True))
        self.threads = np.arange(blocks * block_threads)
        block, thread = np.divmod(self.threads.astype(np.uint32), np.uint32(block_threads))
        self.registers = {"%ctaid.x": block, "%tid.x": thread, "%ntid.x": 0 * block + block_threads}
        self.local = np.full((len(self.threads), program.local_bytes), 0xFF, np.uint8)
        self.active = self.threads

    def run(self):
        runs, places = self.program.runs, np.zeros(len(self.threads), int)
        instructions = 0
        for number in itertools.count():
            if (place := places.min()) == len(runs):
                return instructions
            require(number < _MOST_BLOCKS_RUN, "the kernel does not end")
            self.active = np.flatnonzero(places == place)
            places[self.active] = place + 1
            instructions += len(self.active) * len(runs[place])
            for guard, name, modifiers, operands in runs[place]:
                if name == "bra":
                    taken = self.active[self.read(guard, "pred")] if guard else self.active
                    places[taken] = self.program.labels[operands[0]]
                elif name == "ret":
                    places[self.active] = len(runs)
                elif name in ("ld", "st"):
                    self.access(name, modifiers, operands)
                else:
                    self.compute(name, modifiers, *operands)

    def read(self, operand, kind):
        if operand.startswith("!"):
            return ~self.read(operand[1:], kind)
        if not operand.startswith("%"):
            return _immediate("0" if operand.startswith("__local_depot") else operand, kind)
        if operand not in self.registers:
            # LLVM marks a value that cannot matter in this way, and may still move it about.
            return (
                np.full(len(self.active), -1)
                .astype(_BITS[DTYPES[kind].itemsize])
                .view(DTYPES[kind])
            )
        bits, dtype = self.registers[operand][self.active], DTYPES[kind]
        return (
            bits if kind == "pred" else bits.astype(_BITS[dtype.itemsize], copy=False).view(dtype)
        )

    def write(self, register, values):
        if register not in self.registers:
            family = re.match(r"%([a-zA-Z]+)", register)[1]
            dtype = bool if family == "p" else _BITS[{"rs": 2, "r": 4, "f": 4}.get(family, 8)]
            self.registers[register] = np.full(len(self.threads), -1).astype(dtype)
        target = self.registers[register]
        if values.dtype.kind == "f":
            require(values.itemsize == target.itemsize, f"{register} has another width")
            values = values.view(target.dtype)
        target[self.active] = values

    def compute(self, name, modifiers, target, *sources):
        if name == "mov" and "{" in target + sources[0]:
            return self.repack(modifiers[0], target, sources[0])
        function, kinds = operation(name, modifiers)
        values = (self.read(source, kind) for source, kind in zip(sources, kinds, strict=True))
        return self.write(target, function(*values))

    def repack(self, kind, target, source):
        parts = re.findall(r"[^{},\s]+", target if "{" in target else source)
        narrow = f"b{8 * DTYPES[kind].itemsize // len(parts)}"
        if "{" in target:
            columns = self.read(source, kind).view(DTYPES[narrow]).reshape(-1, len(parts)).T
            for part, column in zip(parts, columns, strict=True):
                if part != "_":
                    self.write(part, column)
        else:
            columns = np.broadcast_arrays(*(self.read(part, narrow) for part in parts))
            self.write(target, np.stack(columns, 1).view(DTYPES[kind])[:, 0])

    def access(self, name, modifiers, operands):
        space, kind = modifiers[0], modifiers[-1]
        values, place = operands if name == "ld" else operands[::-1]
        base, _, offset = place[1:-1].partition("+")
        values, dtype = re.findall(r"[^{},\s]+", values), DTYPES[kind]
        if space == "param":
            word = np.array([self.arguments[base] % 2**64], np.uint64)
            return self.write(values[0], word.astype(dtype))
        size, addresses = dtype.itemsize * len(values), self.read(base, "s64") + int(offset or 0)
        require(not (addresses % size).any(), f"a misaligned access of {size} bytes")
        if space == "local":
            memory, rows = self.local, self.active[:, None]
        elif space == "global":
            start, memory = self.allocation_at(int(addresses.min()))
            memory, rows, addresses = memory[None], 0, addresses - start
        else:
            raise InvalidCall(f"an access to the space {space}")
        require(0 <= addresses.min() <= addresses.max() <= memory.shape[1] - size, "out of bounds")
        key = rows, addresses[:, None] + np.arange(size)
        if name == "ld":
            for register, column in zip(values, memory[key].view(dtype).T, strict=True):
                self.write(register, column)
        else:
            columns = np.broadcast_arrays(*(self.read(value, kind) for value in values))
            memory[key] = np.stack(columns, 1).view(np.uint8)
        return None
