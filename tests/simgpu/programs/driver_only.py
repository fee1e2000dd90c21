"""A program that opens the driver by name and checks its results, good calls and bad."""

import ctypes
from ctypes import byref, c_size_t, c_uint64, c_void_p

INVALID_VALUE, OUT_OF_MEMORY, NOT_INITIALIZED, INVALID_CONTEXT, NOT_FOUND = 1, 2, 3, 201, 500
NOT_READY, NOT_SUPPORTED, CAPTURE_UNSUPPORTED, CAPTURE_INVALIDATED = 600, 801, 900, 901

cuda = ctypes.CDLL("libcuda.so.1")
context, module, kernel, stream, graph, found = (c_void_p() for _ in range(6))
memory, name = c_uint64(), ctypes.create_string_buffer(32)

assert cuda.cuDeviceGetName(name, 32, 0) == NOT_INITIALIZED
assert cuda.cuInit(0) == 0
assert cuda.cuDeviceGetName(name, 32, 0) == 0 and name.value == b"simgpu"
assert cuda.cuMemAlloc_v2(byref(memory), c_size_t(16)) == INVALID_CONTEXT
assert cuda.cuCtxCreate_v2(byref(context), 0, 0) == 0

assert cuda.cuGetProcAddress_v2(b"cuMemAlloc", byref(found), 12000, c_uint64(0), None) == 0
assert found.value == ctypes.cast(cuda.cuMemAlloc_v2, c_void_p).value
assert cuda.cuMemAlloc_v2(byref(memory), c_size_t(3 << 20)) == 0
assert cuda.cuMemAlloc_v2(byref(c_uint64()), c_size_t(2 << 20)) == OUT_OF_MEMORY
assert cuda.cuMemcpyHtoD_v2(memory, b"abcdefgh", c_size_t(8)) == 0
assert cuda.cuMemsetD16_v2(memory, 0x2121, c_size_t(2)) == 0
assert cuda.cuMemcpyDtoH_v2(name, memory, c_size_t(8)) == 0 and name.value == b"!!!!efgh"
assert cuda.cuArrayCreate_v2(None, None) == NOT_SUPPORTED

assert cuda.cuModuleLoadData(byref(module), b".visible .entry spin_kernel(.param .u64 n) {}") == 0
assert cuda.cuModuleGetFunction(byref(kernel), module, b"spin") == NOT_FOUND
assert cuda.cuModuleGetFunction(byref(kernel), module, b"spin_kernel") == 0
duration = c_uint64(300_000_000)
arguments = (c_void_p * 1)(ctypes.addressof(duration))
assert cuda.cuStreamCreate(byref(stream), 0) == 0
assert cuda.cuLaunchKernel(kernel, 0, 1, 1, 1, 1, 1, 0, stream, arguments, None) == INVALID_VALUE
assert cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, None) == 0
assert cuda.cuStreamQuery(None) == NOT_READY, "the null stream waits for a blocking one"
assert cuda.cuStreamSynchronize(stream) == 0 and cuda.cuStreamQuery(None) == 0

assert cuda.cuStreamBeginCapture_v2(stream, 0) == 0
assert cuda.cuStreamSynchronize(stream) == CAPTURE_UNSUPPORTED
assert cuda.cuStreamEndCapture(stream, byref(graph)) == CAPTURE_INVALIDATED
assert cuda.cuCtxDestroy_v2(context) == 0
