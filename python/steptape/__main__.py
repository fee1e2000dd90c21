"""`python -m steptape install-kernel` registers a Jupyter kernel that records."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile

from steptape import _program

_EXAMPLES = """\
Options after -- are those of `steptape run`.

examples:
  python -m steptape install-kernel
  python -m steptape install-kernel --sys-prefix --name shapes -- --shapes --max-size 200M
"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m steptape", epilog="All other commands belong to the program `steptape`."
    )
    purpose = "Register a Jupyter kernel that is this Python, recorded by steptape."
    command = parser.add_subparsers(dest="command", required=True).add_parser(
        "install-kernel",
        help=purpose,
        description=purpose,
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    place = command.add_mutually_exclusive_group()
    place.add_argument("--user", action="store_true", help="for this user, which is the default")
    place.add_argument(
        "--sys-prefix",
        dest="prefix",
        action="store_const",
        const=sys.prefix,
        help="for the Jupyter of this Python environment",
    )
    place.add_argument("--prefix", help="in PREFIX/share/jupyter")
    command.add_argument("--name", default="steptape", help="its name in files (steptape)")
    command.add_argument("--display-name", help='its name in menus ("Python (NAME)")')
    return parser


def _install_kernel(name: str, display_name: str, prefix: str | None, options: list[str]) -> str:
    """Returns the folder of the kernel's specification."""
    try:
        from ipykernel.kernelspec import make_ipkernel_cmd, write_kernel_spec
        from jupyter_client.kernelspec import KernelSpecManager
    except ImportError as error:
        remedy = f"{sys.executable} -m pip install ipykernel"
        raise _program.Error(f"a kernel needs ipykernel; run `{remedy}`") from error

    with tempfile.TemporaryDirectory() as folder:
        # A bad option would otherwise show only as a kernel that does not start.
        _program.run(["run", *options, "--output", folder, "--", sys.executable, "-c", ""])
        # With --exec the kernel stays Jupyter's own child. So signals reach it, and it notices
        # when the server dies and gives its GPU back.
        recorder = [_program.find(), "run", "--exec", "--quiet", *options, "--"]
        spec = write_kernel_spec(
            os.path.join(folder, "kernel"),
            overrides={"argv": recorder + make_ipkernel_cmd(), "display_name": display_name},
        )
        return str(KernelSpecManager().install_kernel_spec(spec, name, not prefix, prefix=prefix))


def main(arguments: list[str]) -> int:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    given = _parser().parse_args(arguments[:end])
    display_name = given.display_name or f"Python ({given.name})"
    try:
        folder = _install_kernel(given.name, display_name, given.prefix, arguments[end + 1 :])
    except (_program.Error, OSError, ValueError) as error:
        print(f"steptape: {error}", file=sys.stderr)
        return 2
    print(f'Installed the kernel "{display_name}" in {folder}')
    print("Choose it in Jupyter, train, and call steptape.load() in a cell to see the report.")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
