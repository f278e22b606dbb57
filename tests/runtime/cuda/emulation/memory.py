"""The emulated device: its memory, its addresses, and the faults that tests can give it."""

import ctypes
import threading
import weakref

import numpy as np

#: Set in every device address, so that host and device pointers cannot be mixed up.
DEVICE_BIT = 1 << 60
#: Those of an H100.
RESIDENT_THREADS = 132 * 2048


class OutOfMemoryError(MemoryError):
    pass


class CUDADriverError(RuntimeError):
    def __init__(self, status):
        super().__init__({2: "CUDA_ERROR_OUT_OF_MEMORY", 3: "CUDA_ERROR_NOT_INITIALIZED"}[status])
        self.status = status


class InvalidCall(AssertionError):
    """Something that real hardware would refuse, or answer wrongly."""


def require(condition, complaint):
    if not condition:
        raise InvalidCall(complaint)


def _owner(array):
    # as_strided puts an object of its own between a view and its base.
    while isinstance(base := getattr(array.base, "base", None), np.ndarray) or isinstance(
        base := array.base, np.ndarray
    ):
        array = base
    return array


class Gpu:
    def __init__(self):
        self._lock = threading.RLock()
        self.reset()

    def reset(self):
        self.devices = 1
        #: The bytes that allocations may take, if they are counted at all.
        self.capacity = None
        self.reported_free = 1 << 34
        #: That of CuPy's pool, or 0.
        self.limit = 0
        self.capability = 9, 0
        #: The Jacobi routines give up on the matrices for which this is true.
        self.stalls = lambda matrix: False
        #: The name and batch size of every library call.
        self.calls = []
        self.uploaded_bytes = 0
        #: The threads of each launch of our own kernels; CuPy's launches; the waits for the device.
        self.launches, self.array_launches, self.synchronizations = [], 0, 0
        #: What a faulty driver makes of the text of a kernel.
        self.compiles = lambda text: text
        #: What the driver's compiler adds to the frame of each thread.
        self.spilled_bytes = 0
        #: The launches that were refused, since the frames of all threads found no room.
        self.refused_launches = 0
        #: With a display, a launch whose threads together run more instructions is killed.
        self.watchdog = None
        #: The error that every call gives once the context is lost.
        self.sticky_error = None
        self.open_parameters = set()
        self._counted = weakref.WeakValueDictionary()
        self._exposed = weakref.WeakValueDictionary()
        self._last_hit = 0

    def check_context(self):
        if self.sticky_error:
            raise RuntimeError(self.sticky_error)

    def reserve_frames(self, frame_bytes):
        """For every thread that the device can hold, however few are launched."""
        if frame_bytes * RESIDENT_THREADS > self.reported_free:
            self.refused_launches += 1
            raise CUDADriverError(2)

    def batches(self, routine):
        return [count for name, count in self.calls if name == routine]

    def used_bytes(self):
        return sum(live.nbytes for live in self._counted.values())

    def allocate(self, array):
        if self.capacity is None:
            return
        with self._lock:
            owner = _owner(array)
            self._counted[id(owner)] = owner
            if self.used_bytes() > self.capacity:
                del self._counted[id(owner)]
                raise OutOfMemoryError(f"Out of memory allocating {owner.nbytes} bytes")

    def address_of(self, array):
        with self._lock:
            owner = _owner(array)
            self._exposed[owner.ctypes.data] = owner
        return array.ctypes.data | DEVICE_BIT

    def allocation_at(self, pointer):
        """The device address and the bytes of the live allocation that holds this address."""
        with self._lock:
            for start, owner in list(self._exposed.items()):
                if start <= pointer ^ DEVICE_BIT < start + owner.nbytes:
                    return start | DEVICE_BIT, on_host(start, np.uint8, owner.nbytes)
        raise InvalidCall("an access lies outside every allocation")

    def on_device(self, pointer, dtype, length):
        """The entries at a device address, which must lie within one live allocation."""
        require(pointer & DEVICE_BIT, "a host or null pointer was given for device memory")
        address, size = pointer ^ DEVICE_BIT, length * np.dtype(dtype).itemsize

        def holds(start):
            owner = self._exposed.get(start)
            return owner is not None and start <= address <= start + owner.nbytes - size

        with self._lock:
            if not holds(self._last_hit):
                self._last_hit = next(filter(holds, list(self._exposed)), 0)
            require(self._last_hit, "device memory was freed, or is too short")
        return on_host(address, dtype, length)


def on_host(pointer, dtype, length):
    require(pointer and not pointer & DEVICE_BIT, "a device pointer was given for host memory")
    size = length * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_char * size).from_address(pointer), dtype)


GPU = Gpu()
