"""The README and docs/ lead where they say. test_install.py runs the README's commands."""

import re

import pytest
from support import ROOT, readme_commands, steptape

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in links_of(page):
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert index in {target for target, _ in links_of(ROOT / "README.md")}
    assert {target for target, _ in links_of(index)} >= set(ROOT.glob("docs/**/*.md")) - {index}


def test_the_guide_stays_short():
    assert sum(len(page.read_text().split()) for page in ROOT.glob("docs/guide/*.md")) < 4500


def test_the_reference_has_every_command():
    reference = (ROOT / "docs/reference/commands.md").read_text()
    commands = re.findall(r"^  ([a-z]+) {2,}[A-Z]", steptape("--help").stdout, flags=re.MULTILINE)
    assert len(commands) > 10
    assert [name for name in commands if not re.search(f"(`|steptape ){name}[ `]", reference)] == []


def test_ci_makes_the_targets_that_the_readme_starts_with():
    shown = {line.split()[1] for line in readme_commands() if line.startswith("make ")}
    made = " ".join(re.findall("^make (.*)", (ROOT / ".ci/run").read_text(), flags=re.MULTILINE))
    assert shown
    assert shown <= set(made.split())
