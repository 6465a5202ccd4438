import sys
from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.fixture
def in_threads():
    """Runs `work(thread)` in four threads that are switched as often as Python allows."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(4) as pool:
        yield lambda work: list(pool.map(work, range(4)))
    sys.setswitchinterval(usual)
