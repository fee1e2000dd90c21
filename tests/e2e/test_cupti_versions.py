"""Our view of CUPTI's records, against the headers of every release."""

import ctypes
import functools
import re
from pathlib import Path

import pytest
from support import ROOT, run

pytestmark = [pytest.mark.full, pytest.mark.matrix]

RELEASES = re.findall(r"^(\d+\.\d+) ", (ROOT / "tools/cuda-versions.txt").read_text(), re.M)
RECORDS = ["Kernel", "Memcpy", "MemcpyPtoP", "Memset", "Memory", "MemoryPool", "Device"]
RECORDS += ["API", "Synchronization", "Overhead", "Marker", "CudaEvent"]
CHECK = """
#include <cupti.h>
#include <stddef.h>
#include "cupti/layout.h"
#define CHECK(name, record, member, offset, type) \\
    _Static_assert(offsetof(Newest##record, member) == offset, #name " has moved"); \\
    _Static_assert(sizeof(((Newest##record *)0)->member) == sizeof(type), #name " changed size");
"""


def compiler(release, processor=""):
    include = run(ROOT / "tools/cuda-headers", release, processor).stdout.strip() + "/include"
    cc = f"{processor}-linux-gnu-gcc" if processor else "cc"
    return include, [cc, "-fsyntax-only", "-D_GNU_SOURCE", f"-I{ROOT}", "-isystem", include]


def check_fields(release, fields, status, processor=""):
    """A release writes the highest-numbered struct of each record."""
    include, cc = compiler(release, processor)
    with open(f"{include}/cupti_activity.h") as file:
        header = file.read()
    source = CHECK
    for record in RECORDS:
        versions = re.findall(rf"\}}\s*CUpti_Activity{record}(\d*)\s*;", header)
        newest = max(versions, key=lambda version: int(version or 0))
        source += f"typedef CUpti_Activity{record}{newest} Newest{record};\n"
    return run(*cc, "-xc", "-", input=source + fields, status=status).stderr


@pytest.mark.parametrize("release", RELEASES)
def test_our_offsets_are_the_releases(release):
    check_fields(release, "ACTIVITY_FIELDS(CHECK)", status=0)


@pytest.mark.parametrize("release", RELEASES)
def test_an_event_has_its_time_where_we_expect_it_or_none(release):
    is_old = tuple(map(int, release.split("."))) < (12, 8)
    fields = (
        '_Static_assert(sizeof(NewestCudaEvent) <= ACTIVITY_EVENT_TIME_OFFSET, "");'
        if is_old
        else "CHECK(x, CudaEvent, deviceTimestamp, ACTIVITY_EVENT_TIME_OFFSET, uint64_t)"
    )
    check_fields(release, fields, status=0)


def test_a_wrong_offset_would_be_noticed():
    assert "has moved" in check_fields(RELEASES[0], "CHECK(x, Kernel, start, 24, uint64_t)", 1)


@functools.cache
def assembly(release, processor=""):
    """Of each file in cupti/, without the labels that count declarations."""
    _, cc = compiler(release, processor)
    cc.remove("-fsyntax-only")
    return {
        source: re.sub(r"\.LF[BE]\d+", "", run(*cc, "-O1", "-S", "-o-", source).stdout)
        for source in sorted(ROOT.glob("cupti/**/*.c"))
    }


@pytest.mark.parametrize("release", [release for release in RELEASES if release != "12.8"])
def test_the_constants_we_use_have_one_value_in_every_release(release):
    """The same object code comes out, whichever headers it is built with."""
    assert assembly(release) == assembly("12.8") != {}


# The values of call_effect in cupti/call_rules.h, and the handles that must come first for each.
BEGINS_CAPTURE, ENDS_CAPTURE = 2, 3
HANDLES = {4: ["stream"], 5: ["event"], 6: ["event", "stream"], 7: ["stream", "event"]}


class Rule(ctypes.Structure):
    _fields_ = (("pattern", ctypes.c_char_p), ("kind", ctypes.c_int), ("effect", ctypes.c_int))


def declared_calls(release):
    """Each call's name, and the types of its parameters."""
    include, _ = compiler(release)
    for header in ("generated_cuda_meta.h", "generated_cuda_runtime_api_meta.h"):
        text = Path(include, header).read_text()
        for name, members in re.findall(r"struct _*(cu[^_\s]+)\w*_params_st \{(.*?)\}", text, re.S):
            yield name, [member.rsplit(None, 1)[0].lower() for member in members.split(";")[:-1]]


def test_the_rules_fit_the_calls_of_every_release(tmp_path):
    library = tmp_path / "rules.so"
    run(
        "cc",
        "-shared",
        "-fPIC",
        "-D_GNU_SOURCE",
        f"-I{ROOT}",
        ROOT / "cupti/call_rules.c",
        "-o",
        library,
    )
    rule_for = ctypes.CDLL(library).call_rule_for
    rule_for.restype = ctypes.POINTER(Rule)
    effects = set()
    for name, types in (call for release in RELEASES for call in declared_calls(release)):
        rule = rule_for(name.encode())
        effect = rule.contents.effect if rule else None
        effects.add(effect)
        for index, handle in enumerate(HANDLES.get(effect, [])):
            assert handle in types[index] and "*" not in types[index], name
        if "GraphLaunch" in name:
            assert rule and "graphexec" in types[0], name
        assert (effect == BEGINS_CAPTURE) == ("StreamBegin" in name), name
        assert (effect == ENDS_CAPTURE) == ("StreamEnd" in name), name
    assert effects > {BEGINS_CAPTURE, ENDS_CAPTURE, *HANDLES}
