"""vectoradd straight through libcuda, with no toolkit and no container."""

from __future__ import annotations

import contextlib
import ctypes
import os
import select
import signal
import time
from ctypes import byref, c_char_p, c_float, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

from .._model.gpu import Gpu
from . import driver as drivers
from . import smi
from .files import listing
from .model import OPERATOR, Driver

PASSED, NOT_RUN = "passed", "not run: "
_SECONDS = 30
_BLOCKS, _THREADS = 196, 256
PTX = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry add(.param .u64 pa, .param .u64 pb, .param .u64 pc) {
  .reg .b32 %r<4>;
  .reg .b64 %d<4>;
  .reg .f32 %f<2>;
  mov.u32 %r0, %ctaid.x;
  mov.u32 %r1, %ntid.x;
  mov.u32 %r2, %tid.x;
  mad.lo.u32 %r3, %r0, %r1, %r2;
  mul.wide.u32 %d0, %r3, 4;
  ld.param.u64 %d1, [pa];
  ld.param.u64 %d2, [pb];
  ld.param.u64 %d3, [pc];
  add.u64 %d1, %d1, %d0;
  add.u64 %d2, %d2, %d0;
  add.u64 %d3, %d3, %d0;
  ld.f32 %f0, [%d1];
  ld.f32 %f1, [%d2];
  add.f32 %f0, %f0, %f1;
  st.f32 [%d3], %f0;
  ret;
}
"""


class _CudaError(Exception):
    pass


def self_test(root: Path, gpus: list[Gpu], driver: Driver, seconds: float = _SECONDS) -> None:
    """Fill in each GPU's `self_test`. Each gets a process of its own, which can hang or crash alone."""
    base = drivers.home(root, driver)
    library = drivers.library(base, "libcuda.so.1")
    busy = (
        smi.in_use(driver.nvidia_smi, drivers.environment(root, driver))
        if driver.nvidia_smi and not driver.error
        else None
    )
    children = []
    for gpu in gpus:
        if busy is None or not gpu.uuid or gpu.lost:
            gpu.self_test = f"{NOT_RUN}nvidia-smi cannot tell whether it is in use"
        elif gpu.uuid in busy or gpu.mig_mode == "Enabled":
            gpu.self_test = NOT_RUN + ("it is in use" if gpu.uuid in busy else "MIG is on")
        elif library is None:
            gpu.self_test = f"{NOT_RUN}there is no libcuda.so.1"
        else:
            children.append((gpu, *_start(gpu.uuid, library, base if driver.source == OPERATOR else None)))
    deadline = time.monotonic() + seconds
    for gpu, pid, pipe in children:
        answered = select.select([pipe], [], [], max(deadline - time.monotonic(), 0))[0]
        gpu.self_test = (
            (os.read(pipe, 1000).decode() or "its process crashed") if answered else f"no answer within {seconds:g} s"
        )
        os.close(pipe)
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, os.WNOHANG)


def _start(uuid: str, library: Path, new_root: Path | None) -> tuple[int, int]:
    reading, writing = os.pipe()
    pid = os.fork()
    if pid:
        os.close(writing)
        return pid, reading
    try:
        for stream in (0, 1, 2):  # Stuck in the kernel, it must not keep Ansible's connection open.
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        os.environ.update(CUDA_VISIBLE_DEVICES=uuid, CUDA_CACHE_DISABLE="1")
        try:
            if new_root:  # The operator's driver has its device files there too.
                os.chroot(new_root)
            verdict = _vectoradd(Path("/", library.relative_to(new_root)) if new_root else library)
        except _CudaError as error:
            verdict = str(error)
        except (OSError, AttributeError) as error:
            verdict = f"{NOT_RUN}{error}"
        os.write(writing, verdict.encode())
    finally:
        os._exit(0)


def _vectoradd(library: Path) -> str:
    for compiler in listing(library.parent):  # libcuda asks for these by name, and they may not be on its path.
        if compiler.name.startswith(("libnvidia-gpucomp.so.", "libnvidia-ptxjitcompiler.so.1")):
            with contextlib.suppress(OSError):
                ctypes.CDLL(str(compiler))
    cuda = ctypes.CDLL(str(library))

    def call(name: str, *arguments: object) -> None:
        code, text = getattr(cuda, name)(*arguments), c_char_p()
        if code:
            cuda.cuGetErrorString(code, byref(text))
            raise _CudaError(f"{name} failed with {code}: {(text.value or b'unknown error').decode()}")

    device, context, module, kernel = c_int(), c_void_p(), c_void_p(), c_void_p()
    call("cuInit", 0)
    call("cuDeviceGet", byref(device), 0)
    call("cuDevicePrimaryCtxRetain", byref(context), device)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", byref(module), PTX)
    call("cuModuleGetFunction", byref(kernel), module, b"add")
    count = _BLOCKS * _THREADS
    vectors = [(c_float * count)(*(factor * index for index in range(1, count + 1))) for factor in (1, 2, 0)]
    pointers, size = [c_uint64() for _ in vectors], c_size_t(ctypes.sizeof(vectors[0]))
    for pointer, vector in zip(pointers, vectors):
        call("cuMemAlloc_v2", byref(pointer), size)
        call("cuMemcpyHtoD_v2", pointer, vector, size)
    parameters = (c_void_p * len(pointers))(*map(ctypes.addressof, pointers))
    call("cuLaunchKernel", kernel, _BLOCKS, 1, 1, _THREADS, 1, 1, 0, None, parameters, None)
    call("cuCtxSynchronize")
    call("cuMemcpyDtoH_v2", vectors[2], pointers[2], size)
    wrong = sum(value != 3 * index for index, value in enumerate(vectors[2], 1))
    return f"{wrong} of {count} sums are wrong" if wrong else PASSED
