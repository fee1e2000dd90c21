"""Reads an attribute through the agent's code, without the GIL, while its dict changes."""

import ctypes
import sys
import threading

library = ctypes.CDLL(sys.argv[1])  # whose calls release the GIL
library.peek.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int]
library.peek.restype = ctypes.c_void_p
KEY = sys.intern("training")


def peek(entries, times=1):
    return library.peek(sys.version_info.minor, id(entries), id(KEY), times)


def follows(owner):
    for flag in (True, False, True):
        owner.training = flag
        assert peek(vars(owner)) == id(flag)


class Module:
    def __init__(self):
        self.before, self.training, self.after = False, True, False


first, second = Module(), Module()  # which share their keys
for module in (first, second):
    follows(module)
for number in range(400):
    setattr(second, f"grown{number}", False)
    follows(second)
vars(second)[7] = "a key that is no string changes the layout"
follows(second)
del second.training
assert peek(vars(second)) is None


def churn():
    while not is_done:
        shared.update(filler)
        shared.clear()
        shared[KEY] = True


shared, filler, is_done = {KEY: True}, dict.fromkeys(range(20_000), False), False
thread = threading.Thread(target=churn)
thread.start()
seen = {peek(shared, 200) for _ in range(20)}
is_done = True
thread.join()
assert seen <= {id(True), None} and peek(shared) == id(True)
