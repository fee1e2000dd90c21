"""Installs steptape as its users do, and runs it from there."""

import json
import os
import re
import shlex
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest
from support import (
    AGENT,
    BUILD,
    RESULTS,
    ROOT,
    SAMPLE,
    SCRIPTS,
    SIMGPU,
    STEPTAPE,
    environment,
    python,
    readme_commands,
    run,
    summary_of,
    wait_for,
    warnings,
)

PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
GLIBC = {
    "libc.so.6",
    "libdl.so.2",
    "libm.so.6",
    "libpthread.so.0",
    "libresolv.so.2",
    "ld-linux-x86-64.so.2",
}
MARKED_PROGRAM = "#include <steptape.h>\nint main(void) { steptape_step(); steptape_step(); }\n"
MARKED_SCRIPT = [SCRIPTS / "python_marks.py", "plain"]
USER_PROJECT = """cmake_minimum_required(VERSION 3.18)
project(user C)
find_package(steptape 0.1 REQUIRED)
add_executable(user user.c)
target_link_libraries(user PRIVATE steptape::steptape)
file(GENERATE OUTPUT paths CONTENT "$<TARGET_FILE:steptape::cli>;$<TARGET_FILE:steptape::agent>")
"""


def uses_wheel(test):
    """In one group, so that the wheel is built once."""
    return pytest.mark.full(pytest.mark.matrix(pytest.mark.xdist_group("wheel")(test)))


def preload_path(program):
    return Path(run(program, "doctor", "--preload-path").stdout.removesuffix("\n"))


def assert_records_both_ways(program, folder, job, steps, env=None, launcher=()):
    """With `run` and with a bare preload, each through a link from another folder."""
    (folder / "links").mkdir()
    (linked := folder / "links/steptape").symlink_to(program)
    (agent := folder / "links/agent.so").symlink_to(preload_path(linked))
    bare = {"LD_PRELOAD": agent, "STEPTAPE_OUTPUT": folder / "bare"}
    for result, out in [
        (run(*launcher, linked, "run", "-o", "ran", "--", *job, env=env, cwd=folder), "ran"),
        (run(*launcher, *job, env=bare | (env or {}), cwd=folder), "bare"),
    ]:
        assert not warnings(result)
        # Only a follower writes this.
        wait_for(lambda out=out: list((folder / out).glob("*/summary.txt")))
        summary = run(*launcher, linked, "summary", "--json", folder / out).stdout
        assert len(json.loads(summary)["processes"][0]["steps"]) == steps


def assert_cmake_finds(prefix, folder):
    (folder / "user.c").write_text(MARKED_PROGRAM)
    (folder / "CMakeLists.txt").write_text(USER_PROJECT)
    run("cmake", "-S", folder, "-B", folder / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", folder / "build")
    program, agent = map(Path, (folder / "build/paths").read_text().split(";"))
    assert (program, agent) == (prefix / "bin/steptape", preload_path(program))
    run(program, "run", "-o", folder / "out", "--", folder / "build/user")
    assert len(summary_of(folder / "out")["steps"]) == 2


def test_the_preload_path_is_all_that_is_printed():
    result = run(STEPTAPE, "doctor", "--preload-path")
    assert (result.stdout, result.stderr) == (f"{AGENT}\n", "")
    as_json = run(STEPTAPE, "doctor", "--preload-path", "--json").stdout
    assert json.loads(as_json) == {"preload_path": str(AGENT)}
    assert not run(STEPTAPE, "doctor", "--preload-path", "--self-test", status=2).stdout


def test_a_preload_path_that_is_absent_or_unusable_is_reported(tmp_path):
    (folder := tmp_path / "two words").mkdir()
    program = shutil.copy(STEPTAPE, folder)
    result = run(program, "doctor", "--preload-path", status=1)
    assert not result.stdout and "libsteptape.so is neither in" in result.stderr
    agent = shutil.copy(AGENT, folder)
    result = run(program, "doctor", "--preload-path")
    assert result.stdout == f"{agent}\n" and "cannot hold a space" in result.stderr


@pytest.fixture
def prefix(tmp_path):
    """What `cmake --install` leaves, moved afterwards."""
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    return (tmp_path / "first").rename(tmp_path / "prefix")


def test_cmake_installs_the_product_alone_with_a_package(tmp_path, prefix):
    files = {path.name for path in prefix.rglob("*") if path.is_file() and path.suffix != ".cmake"}
    assert files == {"steptape", "libsteptape.so", "steptape.h", "steptape.pc"}
    assert_cmake_finds(prefix, tmp_path)


def test_pkg_config_gives_the_header_and_the_agent(tmp_path, prefix):
    (file,) = prefix.rglob("steptape.pc")

    def ask(*options):
        env = {"PKG_CONFIG_PATH": file.parent}
        return shlex.split(run("pkg-config", *options, "steptape", env=env).stdout)

    program = prefix / "bin/steptape"
    assert ask("--modversion") == run(program, "--version").stdout.split()[-1:]
    assert Path(*ask("--variable=preload")).resolve() == preload_path(program)
    (tmp_path / "user.c").write_text(MARKED_PROGRAM)
    run("cc", "user.c", "-o", "user", *ask("--cflags", "--libs"), cwd=tmp_path)
    assert_records_both_ways(program, tmp_path, [tmp_path / "user"], steps=2)


def test_program_and_agent_find_each_other_in_lib64(tmp_path):
    for file, folder in [(STEPTAPE, "bin"), (AGENT, "lib64")]:
        (tmp_path / folder).mkdir()
        shutil.copy(file, tmp_path / folder)
    job, env = [sys.executable, *MARKED_SCRIPT], {"PYTHONPATH": ROOT / "python"}
    assert_records_both_ways(tmp_path / "bin/steptape", tmp_path, job, steps=4, env=env)


def test_a_build_names_all_that_is_missing(tmp_path):
    hidden = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    result = run("cmake", "-S", ROOT, "-B", tmp_path, "-DBUILD_TESTING=OFF", *hidden, status=1)
    named = re.search(r"apt-get install (.*)", result.stderr)[1].split()
    assert {"libcjson-dev", "libstb-dev", "libzstd-dev"} <= set(named)
    assert set(named) <= set(re.split(r"[\s()]", (ROOT / "tools/install-packages").read_text()))
    assert "dnf install cjson-devel" in result.stderr


@pytest.fixture(scope="module")
def wheel():
    """tools/wheel fails unless auditwheel agrees with the tag."""
    return Path(run(ROOT / "tools/wheel", BUILD).stdout.strip())


def make_venv(folder, base, *requirement, **options):
    """A new environment that has PyTorch from `base`, and steptape from pip."""
    run(python(base), "-m", "venv", "--without-pip", folder)
    borrowed = next(environment(base).glob("lib/python3.*/site-packages"))
    (next(folder.glob("lib/*/site-packages")) / "base.pth").write_text(str(borrowed))
    run(*PIP, "--python", folder / "bin/python", "install", *requirement, **options)
    return folder


def assert_runs_the_main_job(venv, folder):
    env = {"PATH": f"{venv}/bin:{os.environ['PATH']}"}
    shutil.copy(SAMPLE, folder)
    job = ["python", SAMPLE.name, "--steps", 5]
    result = run(SIMGPU, "--", "steptape", "run", "-o", "out", "--", *job, env=env, cwd=folder)
    assert not warnings(result) and all((folder / "out" / name).exists() for name in RESULTS)
    answer = run("steptape", "summary", "--json", "out", env=env, cwd=folder).stdout
    (summary,) = json.loads(answer)["processes"]
    assert summary == summary_of(folder / "out")
    assert len(summary["steps"]) == 5 and summary["kernels"]["count"] and not summary["lost"]
    assert "train_pytorch.py:" in run("steptape", "summary", "out", env=env, cwd=folder).stdout


def assert_carries_its_libraries(prefix):
    program = prefix / "bin/steptape"
    assert program.read_bytes().startswith(b"\x7fELF")
    for file in (program, preload_path(program)):
        assert file.is_relative_to(prefix)
        loaded = dict(re.findall(r"(\S+) => (\S+)", run("ldd", file).stdout))
        assert {name for name in loaded if not loaded[name].startswith(f"{prefix}/")} <= GLIBC
        search_paths = re.findall(r"R(?:UN)?PATH +(.*)", run("objdump", "-p", file).stdout)
        assert set(search_paths) <= {"$ORIGIN/../libexec/steptape/steptape.libs"}


def assert_loads_with_its_own_program(interpreter, prefix, env):
    """Another steptape on the PATH must not be taken."""
    script = (
        "import steptape, sys\n"
        "print(len(steptape.load(sys.argv[1]).steps), steptape._program.find())"
    )
    with tempfile.TemporaryDirectory() as folder:
        run_folder = shutil.copytree(ROOT / "tests/recordings/h100/mlp", Path(folder, "mlp"))
        result = run(interpreter, "-c", script, run_folder, env={**env, "PATH": STEPTAPE.parent})
    assert result.stdout.split() == ["5", str(prefix / "bin/steptape")]


@uses_wheel
def test_the_wheel_is_for_any_python_and_has_its_licences(wheel):
    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    files = zipfile.ZipFile(wheel).infolist()
    licensed = {
        Path(file.filename).parent.name
        for file in files
        if ".dist-info/licenses/" in file.filename and file.file_size > 500
    }
    expected = "chart.js cjson libstdc++ pcre2 protobuf-c stb utf8proc xxhash zlib zstd"
    assert " ".join(sorted(licensed)) == expected
    module = {f"steptape/{path.name}" for path in (ROOT / "python/steptape").glob("*.*")}
    assert {"steptape/py.typed", *module} <= {file.filename for file in files}


@uses_wheel
def test_the_wheel_runs_the_main_job_and_uninstalls(tmp_path, wheel):
    venv = make_venv(tmp_path / "venv", "torch-cu13", "--no-index", wheel)
    assert_carries_its_libraries(venv)
    assert_runs_the_main_job(venv, tmp_path)
    assert_loads_with_its_own_program(venv / "bin/python", venv, {"PYTHONPATH": ""})
    (tmp_path / "user").mkdir()
    assert_cmake_finds(venv, tmp_path / "user")
    run(*PIP, "--python", venv / "bin/python", "uninstall", "--yes", "steptape")
    assert not [path for path in venv.rglob("*steptape*") if path.is_file()]


@uses_wheel
@pytest.mark.parametrize("scheme", ["--user", "--target"])
def test_the_wheel_works_outside_an_environment(tmp_path, wheel, scheme):
    place, interpreter = tmp_path / "place", python("torch-cpu")
    env = {"PYTHONUSERBASE" if scheme == "--user" else "PYTHONPATH": place}
    where = [scheme] if scheme == "--user" else [scheme, place]
    run(*PIP, "--python", interpreter, "install", "--no-index", *where, wheel, env=env)
    assert_carries_its_libraries(place)
    job = [interpreter, *MARKED_SCRIPT]
    assert_records_both_ways(place / "bin/steptape", tmp_path, job, steps=4, env=env)
    assert_loads_with_its_own_program(interpreter, place, env)


def on_old_glibc():
    """Starts a command where the loader and libraries in the standard places are glibc 2.28's."""
    libraries = environment("glibc-2.28") / "x86_64-conda-linux-gnu/sysroot/lib64"
    script = 'mount --bind /dev/null /etc/ld.so.cache && mount --bind "$0" /lib64 && exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, libraries]


@uses_wheel
def test_the_wheel_records_pytorch_on_the_glibc_that_it_states(tmp_path, wheel):
    venv = make_venv(tmp_path / "venv", "torch-cpu", "--no-index", wheel)
    program, interpreter, old = venv / "bin/steptape", venv / "bin/python", on_old_glibc()
    version = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))"
    assert run(*old, interpreter, "-c", version).stdout == "glibc 2.28\n"
    assert_records_both_ways(program, tmp_path, [interpreter, *MARKED_SCRIPT], 4, launcher=old)

    out = tmp_path / "out"
    result = run(*old, program, "run", "-o", out, "--", interpreter, SAMPLE, "--steps", 5)
    assert not warnings(result) and all((out / name).exists() for name in RESULTS)
    (summary,) = json.loads(run(*old, program, "summary", "--json", out).stdout)["processes"]
    assert summary == summary_of(out) and len(summary["steps"]) == 5
    assert "train_pytorch.py:" in run(*old, program, "memory", out).stdout


@pytest.mark.full
@pytest.mark.matrix
def test_the_readmes_commands_install_from_a_git_url_and_record(tmp_path):
    # To save time: nothing is optimised, and objects come from ccache.
    toolchain = environment("glibc-2.28")
    env = {
        "TMPDIR": tmp_path,
        "CMAKE_C_COMPILER_LAUNCHER": toolchain / "bin/ccache",
        "CCACHE_DIR": toolchain.parents[1] / "ccache",
        "CCACHE_BASEDIR": tmp_path,
        "CCACHE_NOHASHDIR": 1,
        "SKBUILD_BUILD_DIR": "build",
        "SKBUILD_CMAKE_BUILD_TYPE": "None",
        "CMAKE_ARGS": "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=OFF",
    }
    venv, checkout = (
        make_venv(tmp_path / "venv", "transformers", "--ignore-installed", "pip"),
        tmp_path / "checkout",
    )
    env["PATH"] = f"{venv}/bin:{os.environ['PATH']}"
    assert shutil.which("pip", path=env["PATH"]) == str(venv / "bin/pip")
    run("git", "clone", ROOT, checkout)
    for line in readme_commands():
        if not line.startswith("make "):
            launcher = [SIMGPU, "--"] if line.startswith("steptape run") else []
            result = run(*launcher, "sh", "-c", line, env=env, cwd=checkout)
            assert not warnings(result)
    assert "Input-bound" in result.stderr and "tokenize" in result.stderr
    assert all((checkout / "out" / name).exists() for name in RESULTS)
    assert_carries_its_libraries(venv)

    files = [venv / "bin/steptape", *(venv / "libexec").rglob("*.so*")]
    needed = map(int, re.findall(r" GLIBC_2\.(\d+)", run("objdump", "-p", *files).stdout))
    (description,) = venv.glob("lib/*/site-packages/steptape-*.dist-info/WHEEL")
    assert f"Tag: py3-none-manylinux_2_{max(28, *needed)}_x86_64" in description.read_text()
