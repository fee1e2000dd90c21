import os
from pathlib import Path

import pytest
import support

os.environ["PYTHONPATH"] = str(Path(__file__).with_name("site"))


@pytest.fixture(scope="session")
def reference():
    """The folder of public recordings and independent oracles."""
    if not os.environ.get("STEPTAPE_REFERENCE"):
        pytest.skip("STEPTAPE_REFERENCE is not set")
    return Path(os.environ["STEPTAPE_REFERENCE"]).resolve()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    support.is_matrix_test = item.get_closest_marker("matrix") is not None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI does not skip tests: {report.longrepr}"
    return report
