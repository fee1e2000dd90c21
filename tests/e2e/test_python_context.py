"""Module paths, source lines, shapes and tensor roles, against what Python itself says."""

import json

import pytest
from support import (
    ROOT,
    SCRIPTS,
    STEPTAPE,
    ask,
    events,
    marks_for,
    on,
    python,
    record,
    run,
    steptape,
    warnings,
)

pytestmark = pytest.mark.full

JOBS = SCRIPTS / "contexts.py"
BUILDS = {
    "3.10": "torch-oldest",
    "3.11": "torch-cu13",
    "3.12": "transformers",
    "3.13": "torch-cpu",
    "3.14": "torch-newest",
}
OLDEST_AND_NEWEST = [on("torch-oldest"), on("torch-newest")]


def job(folder, build, *arguments, simgpu=(), **options):
    simgpu = None if build == "torch-cpu" else simgpu
    recording = record(folder, python(build), JOBS, *arguments, simgpu=simgpu, **options)
    assert not warnings(recording.result)
    return recording, json.loads(recording.result.stdout or "null")


def slices(recording, step, name, options=()):
    path = recording.folder.with_name("timeline.json")
    steptape("timeline", "--step", step, *options, "-o", path, recording.folder)
    found = [e for e in events(json.loads(path.read_text()), "X", "op") if e["name"] == name]
    return [event.get("args", {}) for event in sorted(found, key=lambda event: event["ts"])]


def places(recording, step, op="aten::erfinv", options=()):
    """The module path and the source of each run of the op."""
    return [
        [args["node"].removesuffix(op).rstrip("/"), args.get("source")]
        for args in slices(recording, step, op, options)
        if "node" in args
    ]


def bytes_by(holders, key):
    return {row[key]: row["bytes"] for row in holders[f"by_{key}"]}


@pytest.mark.parametrize(
    "version", [pytest.param(v, marks=marks_for(build)) for v, build in BUILDS.items()]
)
def test_ops_have_their_module_and_line(tmp_path, version):
    assert run(python(BUILDS[version]), "-V").stdout.startswith(f"Python {version}.")
    recording, scenarios = job(tmp_path, BUILDS[version], "places", simgpu=["--devices", 2])
    for name, scenario in scenarios.items():
        assert places(recording, scenario["step"]) == scenario["places"], name


@pytest.mark.matrix
def test_a_modules_mode_is_read_safely_while_its_dict_changes(tmp_path):
    source = """
        #include "agent/python/dicts.h"
        struct python_api py;
        const void *peek(int minor, const py_object *dict, const py_object *key, int times) {
            static struct dict_hint hint;
            py.minor_version = minor;
            while (--times)
                python_peek_at_entry(dict, key, &hint);
            return python_peek_at_entry(dict, key, &hint);
        }"""
    library = tmp_path / "peek.so"
    sources = ["-xc", "-", ROOT / "agent/python/dicts.c", ROOT / "agent/readable.c"]
    run(
        "cc",
        "-shared",
        "-fPIC",
        "-D_GNU_SOURCE",
        f"-I{ROOT}",
        *sources,
        "-o",
        library,
        input=source,
    )
    # Large tables are then unmapped as soon as they are freed.
    env = {"MALLOC_MMAP_THRESHOLD_": 65536}
    for build in BUILDS.values():
        run(python(build), SCRIPTS / "dict_races.py", library, env=env)


@pytest.mark.parametrize("build", [*OLDEST_AND_NEWEST, on("torch-cu13")])
def test_shapes_are_those_of_the_inputs(tmp_path, build):
    recording, expected = job(tmp_path, build, "shapes", env={"STEPTAPE_SHAPES": 1})

    def shapes(op):
        return [args.get("shapes") for args in slices(recording, 1, op)]

    assert shapes("aten::is_same_size") == expected
    assert shapes("aten::linear") == ["float32[2, 8], float32[5, 8]"]
    assert shapes("aten::mm") == [None]
    assert shapes("aten::relu")[0] == "float32[?]"


def test_run_passes_on_the_shapes_flag(tmp_path):
    result = run(STEPTAPE, "run", "-o", tmp_path, "--shapes", "--", "printenv", "STEPTAPE_SHAPES")
    assert result.stdout == "1\n"


@pytest.mark.parametrize("build", OLDEST_AND_NEWEST)
def test_a_signal_handlers_exception_arrives_as_raised(tmp_path, build):
    _, counts = job(tmp_path, build, "signals")
    assert counts == {"raised": 300, "caught": 300}


@pytest.mark.matrix
def test_compiled_code_runs_as_without_the_agent_and_is_placed_by_graph(tmp_path):
    recording, result = job(tmp_path, "torch-cpu", "compiled")
    assert result == json.loads(run(python("torch-cpu"), JOBS, "compiled").stdout)
    assert result["graphs"] == 4
    for step in [3, 7]:
        args = slices(recording, step, "aten::erfinv")[0]
        assert args["compiled"]
        assert args["source"] in result["sources"]
        assert args["node"].startswith("Net")
        assert "probe" not in args["node"]


@pytest.mark.parametrize("build", [*OLDEST_AND_NEWEST, on("torch-cu13")])
def test_roles_are_known_when_memory_runs_out(tmp_path, build):
    recording, expected = job(tmp_path, build, "roles", status=1)
    recording.assert_equals_ledger()
    (device,) = ask("memory", recording.folder)["devices"]
    assert bytes_by(device["oom"], "kind").items() >= expected["kinds"].items()
    assert device["oom"]["node"] == "Module/part/aten::empty"
    modules = bytes_by(device["oom"], "module")
    # The first Linear also holds cuBLAS's workspace.
    assert modules["Sequential/1"] == expected["modules"]["Sequential/1"]


@pytest.mark.matrix
def test_an_unrelated_exception_is_no_memory_failure(tmp_path):
    recording, _ = job(tmp_path, "torch-oldest", "caught_then_other_error", status=1)
    assert "ValueError: unrelated" in recording.result.stderr
    (device,) = ask("memory", recording.folder)["devices"]
    assert (device["oom"], device["caught_failures"]) == (None, 1)


@pytest.mark.matrix
def test_a_spawned_childs_failure_is_fatal(tmp_path):
    recording, _ = job(tmp_path, "torch-oldest", "child_out_of_memory")
    (device,) = ask("memory", recording.folder)["devices"]
    assert device["oom"]["requested_bytes"] == 4 << 40


@pytest.mark.matrix
def test_a_forked_child_that_trains_names_its_parents_modules(tmp_path):
    recording, expected = job(tmp_path, "torch-cpu", "forked")
    assert places(recording, 2, options=["--pid", expected["pid"]]) == expected["places"]


@pytest.mark.parametrize("version", [1, 2])
def test_fsdp_has_plain_paths_and_local_roles(tmp_path, version):
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    recording = record(
        tmp_path, python("torch-cu13"), *launcher, JOBS, "sharded", version, simgpu=["--devices", 2]
    )
    expected = json.loads(recording.result.stdout)
    assert places(recording, 2, options=["--rank", 0]) == expected["places"]
    (device,) = ask("memory", "--rank", 0, "--at", 2, recording.folder)["devices"]
    kinds = bytes_by(device, "kind")
    assert kinds["parameters"] == expected["kinds"]["parameters"]
    assert kinds["optimizer state"] == expected["kinds"]["optimizer state"]
    assert kinds["unsharded parameters"] > 0


@pytest.mark.matrix
def test_a_hugging_face_model_under_its_trainer(tmp_path):
    recording, expected = job(tmp_path, "transformers", "trainer", env={"HF_HUB_OFFLINE": 1})
    assert [step["step"] for step in recording.steps] == list(range(5))
    forward = [[path, expected["source"]] for path in expected["paths"]]
    assert places(recording, 2, "aten::addmm") == forward * 2


@pytest.mark.parametrize(
    ("pretence", "reason"),
    [
        ("sys.hexversion = 0x030B00F0", "frames have an unknown layout"),
        ("sys.hexversion = 0x036300F0", "only Python 3.10 to 3.14"),
        ("sys.abiflags = 't'", "free-threaded"),
    ],
)
@pytest.mark.matrix
def test_an_unknown_python_costs_one_warning_and_the_names(tmp_path, pretence, reason):
    script = tmp_path / "job.py"
    script.write_text(
        f"import sys\n{pretence}\nimport torch\n"
        "with torch.profiler.record_function('ProfilerStep#1'):\n"
        "    torch.nn.Tanh()(torch.ones(1))\n"
    )
    recording = record(tmp_path, python("torch-oldest"), script, simgpu=[])
    (warning,) = warnings(recording.result)
    assert reason in warning
    assert places(recording, 1, "aten::tanh") == [["", None]]
