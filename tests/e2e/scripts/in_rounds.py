"""A loop of marked ops that waits for a line of input after each round of steps.

Usage: in_rounds.py STEPS STEPS-PER-ROUND

Step 700 has the memory peak, step 900 is slow, and step 1100 has an op of its own. The last line
of output is the peak in bytes.
"""

import sys
import time
from ctypes import CDLL, CFUNCTYPE, Structure, c_char_p, c_int, c_int64, c_size_t, c_void_p

NAMES = [b"matmul", b"add", b"relu", b"softmax"] * 25
BLOCK_BYTES, WEIGHT_BYTES, HOG_BYTES = 1 << 10, 1 << 20, 1 << 24
EXTRA_OPS = {700: (b"hog", HOG_BYTES), 1100: (b"rare", 1)}


class Api(Structure):
    """The start of struct steptape_api."""

    _fields_ = (
        ("size", c_size_t),
        ("step", CFUNCTYPE(None)),
        ("range_push", CFUNCTYPE(None, c_char_p)),
        ("range_pop", CFUNCTYPE(None)),
        ("now", c_void_p),
        ("op_start", CFUNCTYPE(c_int64, c_char_p, c_int64)),
        ("op_compute_start", c_void_p),
        ("op_compute_end", c_void_p),
        ("op_end", CFUNCTYPE(None, c_int64)),
        ("pool_block", CFUNCTYPE(None, c_int, c_void_p, c_int64)),
    )


api = Api.in_dll(CDLL(None), "steptape_api_table")
op_start, op_end, pool_block = api.op_start, api.op_end, api.pool_block


def run_op(name, address, size):
    op = op_start(name, 0)
    pool_block(0, address, size)
    op_end(op)


def take_step(step):
    for address, name in enumerate(NAMES, 3):
        run_op(name, address, BLOCK_BYTES)
    if step in EXTRA_OPS:
        name, size = EXTRA_OPS[step]
        run_op(name, 2, size)
        pool_block(0, 2, -size)
    for address, _ in enumerate(NAMES, 3):
        pool_block(0, address, -BLOCK_BYTES)
    if step == 900:
        time.sleep(0.4)
    api.step()


steps, steps_per_round = map(int, sys.argv[1:])
api.range_push(b"epoch")
run_op(b"weights", 1, WEIGHT_BYTES)
for step in range(steps):
    if step and step % steps_per_round == 0:
        print("paused", flush=True)
        input()
    take_step(step)
api.range_pop()
print(WEIGHT_BYTES + len(NAMES) * BLOCK_BYTES + HOG_BYTES)
