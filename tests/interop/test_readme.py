"""The commands of the README and the guides, run in their order, and the links of all the pages."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from harness import ROOT, mcprove, run
from sandbox_harness import needs_sandbox

# Builds are too slow for here. .ci/run runs the first two as written, and scripts/packages the installs.
BUILDS = {"cargo run -- check --demo", "cargo test", "cargo install --locked --path crates/mcprove", "pip install ."}
DATABASE_SECTION = "## If the server has a database"


def blocks(page, language, of_database=False):
    """The section on databases has a project of its own."""
    text = (ROOT / page).read_text()
    section = re.search(rf"^{DATABASE_SECTION}\n.*?(?=^## |\Z)|\Z", text, re.M | re.S)[0]
    text = section if of_database else text.replace(section, "")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def commands(page, of_database=False):
    """The arguments of each, and the exit code that its comment promises."""
    for line in "".join(blocks(page, "sh", of_database)).splitlines():
        words = shlex.split(line, comments=True)
        if " ".join(words) not in BUILDS:
            assert words[0] == "mcprove", line
            yield words[1:], 1 if "exits 1" in line else 0


@pytest.fixture
def project(in_empty_folder):
    shutil.copy(ROOT / "examples/notes_server.py", "server.py")
    Path("pyproject.toml").write_text('[project]\nname = "notes"\nversion = "1.0.0"\n')
    # Probing every revision starts the SDK many times over, and these tests are not about what is found.
    Path("mcprove.yaml").write_text('protocol: "2025-11-25"\nbudget: 3s\n')


def test_the_readme(project, peer):
    (url,) = peer("ts", "http")
    for args, status in commands("README.md"):
        mcprove(*[url if word.startswith("http://localhost") else word for word in args], status=status)
    assert Path("report.html").stat().st_size


@needs_sandbox
def test_the_guide_for_server_authors(project):
    page = "docs/guides/server-authors.md"
    config, own_test, _ = blocks(page, "yaml")
    # Its `arguments` are for a tool that this server lacks.
    with Path("mcprove.yaml").open("a") as file:
        file.write(config.partition("arguments:")[0])
    Path("mcp-tests").mkdir()
    Path("mcp-tests/own.yaml").write_text(own_test)
    for args, status in commands(page):
        done = mcprove(*args, status=status)
        assert args[0] != "test" or "a new note can be read back" in done.stdout
    assert all(Path(name).stat().st_size for name in ("report.html", "junit.xml", "mcp-baseline.json"))


@needs_sandbox
def test_the_guide_for_a_server_with_a_database():
    page = "docs/guides/server-authors.md"
    shutil.copytree(ROOT / "examples/bookshop", ".", dirs_exist_ok=True)
    (config,) = blocks(page, "yaml", of_database=True)
    assert config == Path("mcprove.yaml").read_text()
    Path("mcprove.yaml").write_text(config + 'protocol: "2025-11-25"\ngates: [1]\n')
    called, checked, tested = [mcprove(*args).stdout for args, _ in commands(page, of_database=True)]
    assert "Middlemarch" in called
    assert "3 of 3 tools answered" in checked
    assert "3 tests passed" in tested


def test_the_guide_for_client_developers(project):
    page = "docs/guides/client-developers.md"
    Path("stubs.yaml").write_text(*blocks(page, "yaml"))
    recorded, replayed, *_ = [mcprove(*args, status=status).stdout for args, status in commands(page)]
    assert "Pancakes" in recorded
    assert replayed == recorded


def test_the_guide_for_publishers(project):
    for args, status in commands("docs/guides/publishers.md"):
        mcprove(*args, status=status)
    assert "create_note" in Path("released.yaml").read_text()


def test_every_link_between_pages_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in (ROOT / name for name in run("git", "-C", ROOT, "ls-files", "*.md").stdout.split()):
        prose = re.sub(r"```.*?```|`[^`\n]*`", "code", page.read_text(), flags=re.S)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if "templates" not in page.parts and (not target.exists() or (anchor and anchor not in anchors(target))):
                broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
    assert broken == []
