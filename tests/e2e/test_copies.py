"""Several libraries that export a framework's symbols. Each call must go where the loader sends it
without steptape, so every job here runs both ways."""

import json
import re
import shutil
import sys

import pytest
from support import AGENT, ROOT, record, run

HOOKED = re.findall(r"^ +(_Z\w+|TFE?_\w+);", (ROOT / "agent/exports.map").read_text(), re.M)
COMPUTE = next(i for i, name in enumerate(HOOKED) if "ThreadPoolDevice7Compute" in name)
FREE = next(i for i, name in enumerate(HOOKED) if "11AlignedFree" in name)
SIZED_FREE = next(i for i, name in enumerate(HOOKED) if "16AlignedSizedFree" in name)

# These pass for any hook's arguments: empty objects, the first device, and an error's message.
ARGUMENTS = 'static _Alignas(65536) long zeros[512]; static const char *message[8] = {""};\n'
DECLARATIONS = ARGUMENTS + "".join(
    f'long hooked{i}() __asm__("{name}");\n' for i, name in enumerate(HOOKED)
)
CALLS = "".join(f"hooked{i}(zeros, message, zeros, zeros, 0L, 0L);" for i in range(len(HOOKED)))
CALLER = DECLARATIONS + f"int call_all(void) {{ {CALLS} return 0; }}"
FRAMEWORK = (
    CALLER
    + f"""
    static int calls[{len(HOOKED)}];
    int calls_of(int i) {{ return calls[i]; }}
    static void *const table[] = {{hooked{COMPUTE}}};
    static void *const *const device = table;
    const void *get_device(void) {{ return &device; }}
    int use(long (***object)()) {{ (**object)(object, zeros, zeros); return 0; }}
    long hooked{SIZED_FREE}(void *block) {{ calls[{SIZED_FREE}]++; return hooked{FREE}(block); }}
    """
    + "".join(
        f"long hooked{i}() {{ calls[{i}]++; return 0; }}\n"
        for i in range(len(HOOKED))
        if i != SIZED_FREE
    )
)

PRELUDE = """
import _ctypes, json
from ctypes import CDLL, RTLD_GLOBAL, c_void_p
def load(name, *mode): return CDLL(f"./{name}.so", *mode)
def report(*libraries):
    print(json.dumps([[each.calls_of(i) for i in range(%d)] for each in libraries]))
"""
JOBS = {
    "private": """
a, b = load("liba"), load("libb")
for library in (a, b, b, a, b): library.call_all()
report(a, b)""",
    "extensions": """
first, second = load("uses_a"), load("uses_b")
for library in (first, second, second): library.call_all()
report(load("liba"), load("libb"))""",
    "siblings": """
load("liba").call_all()
load("uses_b_and_c")
load("libc2").call_all()
report(load("liba"), load("libb"), load("libc2"))""",
    "namesakes": """
load("uses_a").call_all()
other = load("other/liba")
other.call_all(), other.call_all()
report(load("liba"), other)""",
    "global first": """
a, b = load("liba", RTLD_GLOBAL), load("libb")
b.call_all()
report(a, b)""",
    "global later": """
a, b = load("liba"), load("libb", RTLD_GLOBAL)
a.call_all()
report(a, b)""",
    "virtual": """
a, b = load("liba"), load("libb")
b.get_device.restype = c_void_p
a.call_all(), a.use(c_void_p(b.get_device()))
report(a, b)""",
    "unloaded": """
a = load("liba")
a.call_all(), _ctypes.dlclose(a._handle)
b = load("libb")
b.call_all()
report(b)""",
}


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")

    def build(name, source, *options):
        command = ["cc", "-std=gnu11", "-O2", "-w", "-shared", "-fPIC", "-o", f"{name}.so"]
        run(*command, "-xc", "-", "-L.", "-Wl,--no-as-needed", *options, input=source, cwd=folder)

    # With these options clang, too, lets a library's calls of its own functions be interposed.
    build("liba", FRAMEWORK, "-fsemantic-interposition")
    (folder / "other").mkdir()
    for name in ("libb", "libc2", "other/liba"):
        shutil.copy(folder / "liba.so", folder / f"{name}.so")
    for name, needs in {"a": ["-la"], "b": ["-lb"], "b_and_c": ["-lb", "-lc2"]}.items():
        build(f"uses_{name}", CALLER, "-Wl,-rpath,$ORIGIN", *needs)
    return folder


@pytest.mark.parametrize("name", JOBS)
def test_each_library_gets_the_calls_that_it_gets_without_steptape(libraries, tmp_path, name):
    script = f"import os; os.chdir({str(libraries)!r})" + PRELUDE % len(HOOKED) + JOBS[name]
    job = [sys.executable, "-c", script]
    alone = json.loads(run(*job).stdout)
    assert any(all(calls) for calls in alone)
    # While it records memory, the agent itself answers whether PyTorch is to report blocks.
    recording = record(tmp_path, *job, flags=["--without", "memory"])
    assert json.loads(recording.result.stdout) == alone
    assert json.loads(run(*job, env={"LD_PRELOAD": AGENT, "STEPTAPE_DISABLE": 1}).stdout) == alone
