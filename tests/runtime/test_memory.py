import platform
import subprocess
import sys

import pytest

HOARD = """
import numpy as np, psutil
from lenet_jax.runtime import memory

memory.SPARE_BYTES = 2**26
resident = lambda: psutil.Process().memory_info().rss >> 20
with memory.reusing_memory():
    allowance, start = memory.Allowance(0), resident()
    for megabytes in (40, 120):
        np.ones(megabytes << 20, np.uint8)
        allowance.enforce()
        print(resident() - start)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Other allocators are left alone.")
def test_freed_memory_is_kept_only_up_to_the_allowance():
    within, beyond = map(int, subprocess.check_output([sys.executable, "-c", HOARD], timeout=60).split())

    assert within > 30 > beyond
