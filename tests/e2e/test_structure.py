"""The rules of the design that a compiler does not enforce. Each check is also shown to fail."""

import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

import pytest
from support import AGENT, BUILD, ROOT, run

MAY_USE = {
    "agent": {"host_timers", "cupti", "tape"},
    "host_timers": {"tape"},
    "cupti": {"tape"},
    "tape": set(),
    "proto": set(),
    "profile": {"tape"},
    "tfprof": {"profile", "proto", "tape"},
    "cli": {"tfprof", "profile", "proto", "tape"},
    "tests/simgpu": set(),
}
# The subfolders and modules of a folder, from the bottom up. Each may use those before it, but
# those that share an entry may not use each other. "." is the rest of the folder's own files.
LAYERS = {
    "profile": ["base", "model", "frameworks", "reduce", "inputs analysis"],
    "profile/inputs": ["io", "import", "tape kineto"],
    "profile/reduce": [
        "options",
        "order",
        "steps",
        "slices",
        "host",
        "device",
        "memory",
        "time",
        "rows",
        ".",
    ],
    "tfprof": ["tfprof", "model", "readers", "views export", "."],
    "cli": ["format", "input", "views", "export", "report", "recording", "commands", "."],
}
# All that the CLI may see of tfprof.
TFPROF_INTERFACE = {"tfprof/tfprof.h", "tfprof/checkers.h", "tfprof/views/view.h"}
PRODUCT = [folder for folder in MAY_USE if folder != "tests/simgpu"]
IN_THE_JOB = ["agent", "host_timers", "cupti", "tape"]
PRINTING = (
    r"\b(std(out|err)|STD(OUT|ERR)_FILENO)\b|\b(v?printf|puts|putchar|perror)\(|<err(or)?\.h>"
)
FRAMEWORK_NAMES = (
    r'"(aten::|autograd::|c10d::|nccl|gloo|cuda[A-Z]|cu[A-Z]|hip[A-Z]|Optimizer\.|Memcpy )'
    r"|\bTAPE_(TENSORFLOW|PYTORCH)\b"
)
GLIBC = {"libc", "libdl", "libpthread", "ld-linux-x86-64", "ld-linux-aarch64"}
# Every export hides a symbol of that name from the job, so each must be of a kind that we mean to.
EXPORTS = (
    r"steptape_api_table|dlsym|_exit|f?exec[lv](e|p|pe|eat)?|InitializeInjection\w*|cupti[A-Z]\w+"
    r"|_ZN(2at|3c10|4c10d|10tensorflow|3tsl)\w+|(_Z\d+)?TFE?_\w+"
)
# A guest does not end its host, use its stdout, change its signals or open a socket.
FORBIDDEN_IMPORTS = (
    r"exit|abort|__assert_fail|stdout|_*v?printf(_chk)?|puts|putchar|signal|sigaction"
    r"|socket|connect|getaddrinfo|fork|system|popen"
)


def sources(root, folder):
    """The path and text of each C file, without its comments."""
    paths = sorted(
        path for path in (root / folder).rglob("*") if path.suffix in (".c", ".h", ".def")
    )
    for path in paths:
        yield (
            str(path.relative_to(root)),
            re.sub(r"(?<!\S)/\*.*?\*/", "", path.read_text(), flags=re.S),
        )


def includes(root, folder):
    for path, text in sources(root, folder):
        for header in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.M):
            yield path, header


def subfolder(path, folder):
    first, _, rest = path.removeprefix(f"{folder}/").partition("/")
    module = first.partition(".")[0]
    return module if rest or module in LAYERS[folder] else "."


def layer_of(path, folder):
    """Raises if the subfolder has no layer, so that a new one has to be given its place."""
    layers = {name: i for i, names in enumerate(LAYERS[folder]) for name in names.split()}
    return layers[subfolder(path, folder)]


def goes_upward(path, header):
    return any(
        subfolder(path, folder) != subfolder(header, folder)
        and layer_of(path, folder) <= layer_of(header, folder)
        for folder in LAYERS
        if path.startswith(f"{folder}/") and header.startswith(f"{folder}/")
    )


def forbidden_includes(root):
    folders = [*MAY_USE, "tests", "samples"]
    for folder, others in MAY_USE.items():
        for path, header in includes(root, folder):
            used = next((name for name in folders if header.startswith(f"{name}/")), folder)
            is_private = used == "tfprof" != folder and header not in TFPROF_INTERFACE
            is_foreign = used not in {folder, *others} or header.startswith(("/", "."))
            if is_private or is_foreign or goes_upward(path, header):
                yield path, header


def include_cycle(root):
    """Some modules that include each other, or None. A module is a C file with its header."""
    uses = defaultdict(set)
    for folder in PRODUCT:
        for path, header in includes(root, folder):
            uses[path[:-2]] |= {header[:-2]} - {path[:-2]}
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        return set(error.args[1])
    return None


def lines_with(pattern, root, folders):
    return [
        (path, line.strip())
        for folder in folders
        for path, text in sources(root, folder)
        for line in text.splitlines()
        if re.search(pattern, line)
    ]


def symbols(binary, *options):
    """Each symbol's type letter, name and version."""
    rows = [line.split() for line in run("nm", "-P", *options, binary).stdout.splitlines()]
    return [(row[1], *row[0].partition("@")[::2]) for row in rows]


def exports(library):
    return sorted(name for _, name, _ in symbols(library, "--dynamic", "--defined-only"))


def faults_as_a_guest(library):
    dynamic = run("readelf", "--dynamic", library).stdout
    faults = set(re.findall(r"\(NEEDED\).*\[([^.]+)", dynamic)) - GLIBC
    faults |= {name for name in exports(library) if not re.fullmatch(EXPORTS, name)}
    for letter, name, version in symbols(library, "--dynamic", "--undefined-only"):
        if re.fullmatch(FORBIDDEN_IMPORTS, name) or (letter == "U" and "GLIBC" not in version):
            faults.add(name)
    return faults


def tree_with(root, path, text):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_text(text)
    return root


def test_folders_include_only_what_they_may_use():
    assert all(list(sources(ROOT, folder)) for folder in MAY_USE)
    assert list(forbidden_includes(ROOT)) == []


@pytest.mark.parametrize(
    ("path", "header"),
    [
        ("agent/pytorch/ops.c", '"profile/model/profile.h"'),
        ("cupti/clock.h", "<host_timers/timers.h>"),
        ("tape/rings.c", '"../agent/settings.h"'),
        ("tfprof/views/view.c", '"cli/commands/command.h"'),
        ("profile/inputs/io/paths.c", '"tfprof/tfprof.h"'),
        ("profile/model/profile.c", '"profile/analysis/time_split.h"'),
        ("profile/analysis/memory.c", '"profile/inputs/io/paths.h"'),
        ("profile/reduce/steps/cuts.c", '"profile/reduce/reducer.h"'),
        ("cli/views/steps.c", '"cli/commands/command.h"'),
        ("cli/commands/show.c", '"tfprof/model/model.h"'),
        ("cli/main.c", '"agent/include/steptape.h"'),
        ("cupti/session.c", '"tests/simgpu/common/base.h"'),
        ("tests/simgpu/cupti/layout.c", '"cupti/layout.h"'),
    ],
)
def test_a_forbidden_include_would_be_noticed(tmp_path, path, header):
    tree = tree_with(tmp_path, path, f"#include <stdio.h>\n#include {header}\n")
    assert list(forbidden_includes(tree)) == [(path, header[1:-1])]


def test_no_modules_include_each_other(tmp_path):
    assert include_cycle(ROOT) is None
    tree_with(tmp_path, "agent/a.c", '#include "agent/a.h"\n#include "agent/b.h"\n')
    assert include_cycle(tmp_path) is None
    tree_with(tmp_path, "agent/b.c", '#include "agent/a.h"\n')
    assert include_cycle(tmp_path) == {"agent/a", "agent/b"}


def test_only_the_frameworks_files_know_their_names(tmp_path):
    def files_with_names(root):
        found = lines_with(FRAMEWORK_NAMES, root, ["profile", "cli/views", "tfprof/views"])
        return {path for path, _ in found if not path.startswith("profile/frameworks/")}

    assert files_with_names(ROOT) == set()
    tree = tree_with(tmp_path, "profile/reduce/a.c", 'strcmp(name, "aten::item")')
    assert files_with_names(tree) == {"profile/reduce/a.c"}


def test_the_analysis_prints_nothing_but_that_memory_has_run_out():
    last_words = r'fputs("steptape: out of memory\n", stderr);'
    assert lines_with(PRINTING, ROOT, ["profile", "proto", "tfprof"]) == [
        ("profile/base/containers.c", last_words),
        ("proto/messages.c", last_words),
    ]


@pytest.mark.parametrize(
    "line", ['printf("%d", n);', "fputs(text, stdout);", 'perror("open");', "#include <err.h>"]
)
def test_printing_would_be_noticed(tmp_path, line):
    tree = tree_with(tmp_path, "profile/a.c", f'/* puts(a) */ snprintf(a, 1, "");\n{line}\n')
    assert lines_with(PRINTING, tree, ["profile"]) == [("profile/a.c", line)]


def test_the_agent_does_not_know_of_the_simulator(tmp_path):
    assert lines_with("(?i)simgpu", ROOT, IN_THE_JOB) == []
    tree = tree_with(tmp_path, "cupti/a.c", 'if (getenv("SIMGPU_SEED"))')
    assert lines_with("(?i)simgpu", tree, IN_THE_JOB)


def test_simgpu_is_built_from_none_of_the_products_files():
    def product_files_in(binary):
        folders = "|".join(PRODUCT)
        names = run("readelf", "--debug-dump=info", "--dwarf-depth=1", binary).stdout
        assert "DW_AT_name" in names
        # A compiler cache makes the paths relative.
        return re.findall(rf"(?:{re.escape(str(ROOT))}|\.\.)/(?:{folders})/\S+\.c", names)

    libraries = [path for path in (BUILD / "lib/simgpu").rglob("*.so*") if not path.is_symlink()]
    assert libraries and product_files_in(AGENT)
    assert [
        path for path in [*libraries, *BUILD.glob("bin/simgpu*")] if product_files_in(path)
    ] == []


def test_the_agent_exports_exactly_its_list():
    listing = (ROOT / "agent/exports.map").read_text().split("global:")[1].split("local:")[0]
    assert exports(AGENT) == sorted(listing.replace(";", "").split())


def test_the_agent_needs_only_glibc_and_behaves_as_a_guest():
    assert faults_as_a_guest(AGENT) == set()


def test_a_bad_guest_would_be_noticed(tmp_path):
    source = """
        #include <stdlib.h>
        void cuInit(void);
        int steptape_api_table;
        void helper(void) { cuInit(); abort(); }"""
    library = tmp_path / "guest.so"
    run(
        "cc",
        "-shared",
        "-fPIC",
        "-xc",
        "-",
        "-Wl,--no-as-needed",
        "-lm",
        "-o",
        library,
        input=source,
    )
    assert exports(library) == ["helper", "steptape_api_table"]
    assert faults_as_a_guest(library) == {"libm", "helper", "cuInit", "abort"}


def test_the_agent_can_be_loaded_late_and_unwound_through():
    """CUDA loads it with dlopen where the preload was dropped. C++ throws through its hooks."""
    segments = run("readelf", "--program-headers", "--wide", AGENT).stdout
    rows = {row[0]: row for row in map(str.split, segments.splitlines()) if row}
    assert int(rows["TLS"][5], 16) <= 512  # of the static TLS that glibc keeps spare
    assert rows["GNU_STACK"][6] == "RW" and "GNU_EH_FRAME" in rows
