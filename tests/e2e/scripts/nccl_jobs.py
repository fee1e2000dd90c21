"""Ranks that call CUDA and NCCL directly, on simgpu. Arguments are NAME=VALUE; see PLAN."""

import ctypes
import os
import subprocess
import sys
import time
from ctypes import byref, c_int, c_int64, c_size_t, c_void_p

PLAN = {"job": "reduce", "ranks": 3, "slow": -1, "stuck": -1, "batched": 0, "pairs": 0, "id": 0}
PLAN |= {"steps": 7, "unit_us": 10000, "reductions": 1}
for name, _, value in (word.partition("=") for word in sys.argv[1:]):
    PLAN[name] = type(PLAN[name])(value)
RANKS, STEPS, UNIT_NS = PLAN["ranks"], PLAN["steps"], 1000 * PLAN["unit_us"]
MICROBATCHES, COUNT, FLOAT32, IN_PROGRESS = 3, 50000, 7, 7
api = ctypes.CDLL(None)


class UniqueId(ctypes.Structure):
    _fields_ = (("words", ctypes.c_uint64 * 16),)


def check(result, *communicators):
    for communicator in communicators:
        state = c_int(result)
        while state.value == IN_PROGRESS:
            time.sleep(0.0001)
            api.ncclCommGetAsyncError(communicator, byref(state))
        assert state.value == 0
    assert result in (0, IN_PROGRESS)


def join(number, ranks, rank):
    communicator, unique = c_void_p(), UniqueId()
    unique.words[0] = PLAN["id"] + number
    check(api.ncclCommInitRank(byref(communicator), ranks, unique, rank), communicator)
    return communicator


class Rank:
    def __init__(self, rank):
        self.rank, self.world = rank, join(0, RANKS, rank)
        # PyTorch gives each pair of ranks a communicator of its own for unbatched messages.
        self.links = {}
        for peer in (rank - 1, rank + 1):
            if 0 <= peer < RANKS and PLAN["pairs"]:
                self.links[peer] = join(1 + min(rank, peer), 2, rank > peer), int(peer > rank)
            elif 0 <= peer < RANKS:
                self.links[peer] = self.world, peer
        self.data, self.spin, module = c_void_p(), c_void_p(), c_void_p()
        check(api.cuMemAlloc_v2(byref(self.data), c_size_t(4 * COUNT)))
        check(api.cuModuleLoadData(byref(module), b".entry spin_kernel()"))
        check(api.cuModuleGetFunction(byref(self.spin), module, b"spin_kernel"))

    def compute(self):
        length = c_int64(UNIT_NS * (2 if self.rank == PLAN["slow"] else 1))
        arguments = (c_void_p * 1)(ctypes.addressof(length))
        check(api.cuLaunchKernel(self.spin, 1, 1, 1, 1, 1, 1, 0, None, arguments, None))

    def call(self, function, communicator, *arguments):
        if PLAN["batched"]:
            check(api.ncclGroupStart())
            # Two calls, which launch nothing until the group ends.
            check(function(*arguments, communicator, None))
            check(function(*arguments, communicator, None))
            check(api.ncclGroupEnd(), communicator)
        else:
            check(function(*arguments, communicator, None), communicator)

    def transfer(self, function, peer):
        if peer in self.links:
            communicator, place = self.links[peer]
            self.call(function, communicator, self.data, c_size_t(COUNT), FLOAT32, place)

    def reduce(self):
        self.compute()
        for _ in range(PLAN["reductions"]):
            self.call(api.ncclAllReduce, self.world, self.data, self.data, c_size_t(8), FLOAT32, 0)

    def pipeline(self):
        for way in (1, -1):
            for _ in range(MICROBATCHES):
                self.transfer(api.ncclRecv, self.rank - way)
                self.compute()
                self.transfer(api.ncclSend, self.rank + way)
        # As for the gradients' norm. The first stage always arrives last.
        self.call(api.ncclAllReduce, self.world, self.data, self.data, c_size_t(1), FLOAT32, 0)


def train(rank):
    job = Rank(rank)
    sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../../../python"))
    import steptape

    for step in range(STEPS):
        if step == STEPS - 1 and rank == PLAN["stuck"]:
            print("stuck", flush=True)
            sys.stdin.read()
            os._exit(3)
        getattr(job, PLAN["job"])()
        check(api.cuCtxSynchronize())
        steptape.step()


if "RANK" in os.environ:
    train(int(os.environ["RANK"]))
else:
    command = [sys.executable, *sys.argv, f"id={int.from_bytes(os.urandom(7), 'little')}"]
    ranks = [
        subprocess.Popen(command, env=os.environ | {"RANK": str(rank), "WORLD_SIZE": str(RANKS)})
        for rank in range(RANKS)
    ]
    for _ in ranks:
        assert os.wait()[1] == 0 or PLAN["stuck"] >= 0
