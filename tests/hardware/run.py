#!/usr/bin/env python3
"""Checks steptape on this machine's GPU, and saves what it finds. See README.md."""

import sys

sys.dont_write_bytecode = True

from kit.command import main  # noqa: E402

if __name__ == "__main__":
    sys.exit(main())
