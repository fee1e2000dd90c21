"""Our view of CUPTI's records, against the headers of every release."""

import re

import pytest
from support import ROOT, run

pytestmark = pytest.mark.full

RELEASES = re.findall(r"^(\d+\.\d+) ", (ROOT / "tools/cuda-versions.txt").read_text(), re.M)
RECORDS = ["Kernel", "Memcpy", "MemcpyPtoP", "Memset", "Memory", "MemoryPool", "Device"]
CHECK = """
#include <cupti.h>
#include <stddef.h>
#include "cupti/layout.h"
#define CHECK(name, record, member, offset, type) \\
    _Static_assert(offsetof(Newest##record, member) == offset, #name " has moved"); \\
    _Static_assert(sizeof(((Newest##record *)0)->member) == sizeof(type), #name " changed size");
"""


def compiler(release):
    include = run(ROOT / "tools/cuda-headers", release).stdout.strip() + "/include"
    return include, ["cc", "-fsyntax-only", "-D_GNU_SOURCE", f"-I{ROOT}", "-isystem", include]


def check_fields(release, fields, status):
    """A release writes the highest-numbered struct of each record."""
    include, cc = compiler(release)
    with open(f"{include}/cupti_activity.h") as file:
        header = file.read()
    source = CHECK
    for record in RECORDS:
        newest = max(map(int, re.findall(rf"\}}\s*CUpti_Activity{record}(\d+)\s*;", header)))
        source += f"typedef CUpti_Activity{record}{newest} Newest{record};\n"
    return run(*cc, "-xc", "-", input=source + fields, status=status).stderr


@pytest.mark.parametrize("release", RELEASES)
def test_our_offsets_are_the_releases(release):
    check_fields(release, "ACTIVITY_FIELDS(CHECK)", status=0)


def test_a_wrong_offset_would_be_noticed():
    assert "has moved" in check_fields(RELEASES[0], "CHECK(x, Kernel, start, 24, uint64_t)", 1)


@pytest.mark.parametrize("release", RELEASES)
def test_the_constants_we_use_have_one_value_in_every_release(release, tmp_path):
    """The same object code comes out, whichever headers it is built with."""

    def assembly(version, source):
        _, cc = compiler(version)
        cc.remove("-fsyntax-only")
        return run(*cc, "-O1", "-S", "-o-", source, cwd=tmp_path).stdout

    def without_labels(text):
        return re.sub(r"\.LF[BE]\d+", "", text)

    for source in sorted(ROOT.glob("cupti/*.c")):
        assert without_labels(assembly(release, source)) == without_labels(assembly("12.8", source))
