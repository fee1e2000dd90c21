"""Runs in every Python job of the tests, and gives PyTorch's autograd threads time to go idle.

Such a thread needs the GIL to free the last backward pass. If Python has begun to shut down by
then, the job aborts with "terminate called without an active exception". That happens without
steptape too, when a job ends within milliseconds of its last backward pass on a busy machine.
"""

import atexit
import sys
import time


@atexit.register
def let_autograd_finish():
    if "torch" in sys.modules:
        time.sleep(0.05)
