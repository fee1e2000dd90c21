"""The console blocks of the README and the guide show what their commands print.

`make manual-outputs` renews them.
"""

import re
import runpy
from types import SimpleNamespace

import pytest
from support import BUILD, ROOT

tool = SimpleNamespace(**runpy.run_path(str(ROOT / "tools/manual_outputs.py")))


def blocks_of(page):
    return tool.parse_blocks(page.read_text())


def pages_with(is_live):
    pages = [page for page in tool.PAGES if any(b.is_live == is_live for b in blocks_of(page))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def openings(body):
    """How each sentence and heading starts. Figures, and so rows and wrapping, vary with load."""
    masked = re.sub(r"\d[\d.]*( (ns|us|ms|s|[KMG]?B)\b)?", "N", body)
    starts = re.findall(r"^[^\s:][^:\n]*", masked, flags=re.MULTILINE)
    return {" ".join(start.split()[:4]) for start in starts}


def rewritten(tmp_path, text):
    page = tmp_path / "page.md"
    page.write_text(text)
    tool.rewrite(page, BUILD, with_live=False)
    return page.read_text()


@pages_with(is_live=False)
def test_recordings_print_what_the_page_shows(page):
    blocks = [block for block in blocks_of(page) if not block.is_live]
    assert list(tool.run_blocks(blocks, BUILD)) == [block.body for block in blocks]


@pytest.mark.full
@pytest.mark.matrix
@pytest.mark.xdist_group("guide")
@pages_with(is_live=True)
def test_live_jobs_say_what_the_page_shows(page):
    blocks = blocks_of(page)
    expected = []
    for block in blocks:
        timed, block.settings["timed"] = block.settings["timed"], []
        steady = tool.excerpt(block.body.splitlines(), show=[], hide=timed)
        expected.append(openings("\n".join(steady)) - {tool.CUT})
    for wanted, body in zip(expected, list(tool.run_blocks(blocks, BUILD)), strict=True):
        assert wanted <= openings(body), body


def test_each_page_of_the_guide_shows_output():
    pages = [page for page in tool.PAGES if page.parent == ROOT / "docs/guide"]
    assert pages
    for page in pages:
        assert blocks_of(page), page
        for block in blocks_of(page):
            assert block.body.splitlines()[-1] != f"$ {block.commands[-1]}", block.body


def test_openings_differ_by_words_and_not_by_figures():
    shown = openings("3.00 ms was lost: in step 1\n  1 ms  compute\n")
    assert shown == openings("1.20 s was lost: in two steps\n")
    assert shown != openings("3.00 ms was saved: in step 1\n")


def test_an_excerpt_keeps_indented_lines_and_marks_its_cuts(tmp_path):
    head = "Text.\n\n<!--\nshow: ^B\nshow: ^C\nhide: secret\n-->\n```console\n"
    command = r"$ printf 'A\nB\n  one\n  secret\n    more\n  two\n\nC\nD\n'"
    assert rewritten(tmp_path, f"{head}{command}\nstale\n```\nMore.\n") == (
        f"{head}{command}\n...\nB\n  one\n...\n  two\n\nC\n...\n```\nMore.\n"
    )


def test_a_row_of_a_table_is_shown_without_the_narrower_ones_below_it():
    table = ["  10 ms  compute", "   1 ms  copies"]
    assert tool.excerpt(table, show=["compute"], hide=[]) == [table[0], "..."]


def test_commands_share_a_shell_with_a_terminal_of_100_columns(tmp_path):
    page = "```console\n$ x=7\n```\n\n```console\n$ echo $x; stty size <&1\n{}```\n"
    assert rewritten(tmp_path, page.format("")) == page.format("7\n50 100\n")


@pytest.mark.parametrize(
    ("settings", "command", "error"),
    [
        ("", "false", "exited with 1"),
        ("status: 1", "true", "exited with 0"),
        ("status: 0 0", "true", "a number for each command"),
        ("show: ^gone", "echo here", "no line matches"),
        ("shwo: here", "echo here", "is no setting"),
        ("", "command -v steptape", "a path of this machine"),
    ],
)
def test_a_block_that_has_gone_wrong_is_refused(tmp_path, settings, command, error):
    with pytest.raises(tool.PageError, match=error):
        rewritten(tmp_path, f"<!--\n{settings}\n-->\n```console\n$ {command}\n```\n")
