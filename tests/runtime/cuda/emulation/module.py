"""Assembles the emulation of the ``cupy`` module."""

import functools
import inspect
import itertools
import threading
from types import ModuleType, SimpleNamespace

import numpy as np

from tests.runtime.cuda.emulation import arrays, ptx, routines
from tests.runtime.cuda.emulation.memory import GPU, RESIDENT_THREADS, require

_PREFIXES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
_numbers = itertools.count(1)
_LOCAL_SIZE_BYTES, _KERNEL_EXEC_TIMEOUT = 3, 17
#: The bytes of each thread, by the address of the function.
_frames = {}


def _handle(library):
    return hash((library, threading.get_ident()))


def _binding(library, name, function, parameters):
    """A function of integers alone, whose first is this thread's handle of the right library."""
    names = parameters.split(", ")

    def call(handle, *arguments):
        require(handle == _handle(library), "the handle is another library's or thread's")
        require(all(type(argument) is int for argument in arguments), "arguments are integers")
        GPU.check_context()
        given = dict(zip(names, arguments, strict=True))
        GPU.calls.append((name, given.get("batchSize", given.get("batchCount", 1))))
        with np.errstate(all="ignore"):
            return function(**given)

    call.parameters = ["handle", *names]
    return call


def _typed_bindings(library, implementations):
    bindings = {}
    for name, function in inspect.getmembers(implementations, inspect.isfunction):
        parameters = ", ".join(list(inspect.signature(function).parameters)[1:])
        for prefix, dtype in _PREFIXES.items():
            stem = name.replace("sy", "he").replace("org", "ung") if prefix in "cz" else name
            typed = functools.partial(function, dtype)
            bindings[prefix + stem] = _binding(library, name, typed, parameters)
            if name in routines.BUFFER_SIZES:
                query = (routines.buffer_size, routines.BUFFER_SIZES[name])
                bindings[f"{prefix}{stem}_bufferSize"] = _binding(library, "query", *query)
    return bindings


def _create(kind):
    number = next(_numbers)
    GPU.open_parameters.add((kind, number))
    return number


@functools.cache
def _libraries():
    cusolver = _typed_bindings("cusolver", routines.Cusolver)
    problem, work = routines.GEEV_PROBLEM, routines.GEEV_WORK
    cusolver["xgeev"] = _binding("cusolver", "geev", routines.geev, f"{problem}, {work}")
    cusolver["xgeev_bufferSize"] = _binding("cusolver", "query", routines.geev_buffer_size, problem)
    cusolver["setStream"] = lambda handle, stream: None
    for kind in ("GesvdjInfo", "SyevjInfo", "Params"):
        cusolver[f"create{kind}"] = functools.partial(_create, kind)
        cusolver[f"destroy{kind}"] = lambda n, kind=kind: GPU.open_parameters.remove((kind, n))
    return _typed_bindings("cublas", routines.Cublas), cusolver


def build_unbound_routines():
    """What ctypes finds in cuSOLVER's library."""

    def taking_c_integers(function):
        def call(handle, *arguments):
            require(handle.value == _handle("cusolver"), "the handle is another thread's")
            GPU.check_context()
            function(*(argument.value for argument in arguments))
            return 0

        return call

    return SimpleNamespace(
        cusolverDnXsyevBatched=taking_c_integers(routines.syev_batched),
        cusolverDnXsyevBatched_bufferSize=taking_c_integers(routines.syev_buffer_size),
    )


@functools.cache
def _array_functions():
    parameters = {
        **arrays.FUNCTIONS,
        **dict.fromkeys(arrays.UNARY_UFUNCS, "x, /, *, out=None"),
        **dict.fromkeys((*arrays.BINARY_UFUNCS, "matmul"), "x1, x2, /, *, out=None"),
    }
    return {name: arrays.on_device(getattr(np, name), text) for name, text in parameters.items()}


def _device_count():
    if not GPU.devices:
        raise RuntimeError("cudaErrorNoDevice: no CUDA-capable device is detected")
    return GPU.devices


def _device_properties(number):
    major, minor = GPU.capability
    return {
        **{"name": b"Emulated GPU", "totalGlobalMem": 1 << 34, "major": major, "minor": minor},
        **{"multiProcessorCount": RESIDENT_THREADS // 2048, "maxThreadsPerMultiProcessor": 2048},
    }


class Module:
    def load(self, cubin):
        require(type(cubin) is bytes, "the text must be bytes")
        if GPU.capability < (7, 5):
            raise RuntimeError("CUDA_ERROR_INVALID_PTX: a PTX JIT compilation failed")
        self._program = ptx.Program(GPU.compiles(cubin.decode()))

    def get_function(self, name):
        require(name == self._program.name, "no kernel has that name")
        return Function(self._program)


class Function:
    def __init__(self, program):
        self._program, self.ptr = program, next(_numbers)
        self.frame_bytes = _frames[self.ptr] = program.local_bytes + GPU.spilled_bytes

    def __call__(self, grid, block, args):
        GPU.check_context()
        GPU.reserve_frames(self.frame_bytes)
        (blocks,), (threads,) = grid, block
        require(blocks > 0 and 0 < threads <= 256, "more threads than 255 registers each allow")
        require(all(isinstance(x, arrays.ndarray | np.int64) for x in args), "not 64 bits wide")
        require(all(isinstance(x, np.int64) or x.flags.c_contiguous for x in args), "scattered")
        GPU.launches.append(blocks * threads)
        words = [int(x) if isinstance(x, np.int64) else x.data.ptr for x in args]
        instructions = self._program.run(blocks, threads, words, GPU.allocation_at)
        if GPU.watchdog is not None and instructions > GPU.watchdog:
            # A launch returns at once, so the next call is the first to say so.
            GPU.sticky_error = "cudaErrorLaunchTimeout: the launch timed out and was terminated"


def _function_attribute(attribute, function):
    require(attribute == _LOCAL_SIZE_BYTES, "an attribute that is not emulated")
    return _frames[function]


def _device_attribute(attribute, number):
    require(attribute == _KERNEL_EXEC_TIMEOUT, "an attribute that is not emulated")
    return int(GPU.watchdog is not None)


def build_module():
    cublas, cusolver = _libraries()
    cupy = ModuleType("cupy")
    vars(cupy).update(_array_functions())
    for name in ("ndarray", "empty", "asarray", "asnumpy"):
        setattr(cupy, name, getattr(arrays, name))
    cupy.__version__ = "14.2.0"
    pool = SimpleNamespace(
        free_bytes=lambda: 0,
        free_all_blocks=lambda: None,
        get_limit=lambda: GPU.limit,
        used_bytes=GPU.used_bytes,
    )
    cupy.get_default_memory_pool = lambda: pool
    as_strided = arrays.on_device(np.lib.stride_tricks.as_strided, "x, shape, strides")
    cupy.lib = SimpleNamespace(stride_tricks=SimpleNamespace(as_strided=as_strided))
    cupy.cuda = SimpleNamespace(
        Module=Module,
        cublas=SimpleNamespace(**cublas),
        cusolver=SimpleNamespace(**cusolver),
        device=SimpleNamespace(
            get_cublas_handle=lambda: _handle("cublas"),
            get_cusolver_handle=lambda: _handle("cusolver"),
        ),
        get_current_stream=lambda: SimpleNamespace(synchronize=GPU.check_context, ptr=0),
        driver=SimpleNamespace(
            CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES=_LOCAL_SIZE_BYTES,
            funcGetAttribute=_function_attribute,
        ),
        runtime=SimpleNamespace(
            cudaDevAttrKernelExecTimeout=_KERNEL_EXEC_TIMEOUT,
            deviceGetAttribute=_device_attribute,
            getDevice=lambda: GPU.check_context() or 0,
            getDeviceCount=_device_count,
            getDeviceProperties=_device_properties,
            memGetInfo=lambda: (GPU.reported_free, 1 << 34),
            runtimeGetVersion=lambda: 13000,
        ),
    )
    return cupy
