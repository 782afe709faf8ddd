"""The reference for AI assistants agrees with --help."""

import re

from harness import mcprove


def test_the_overview_is_short_and_names_every_command():
    commands = set(re.findall(r"^  ([a-z-]+)  ", mcprove("--help").stdout, re.MULTILINE)) - {"help"}
    page, whole = mcprove("agents").stdout, mcprove("agents", "--all").stdout
    assert "check" in commands and set(re.findall(r"^- `([a-z-]+)`", page, re.MULTILINE)) == commands
    assert len(page) < 3000 and all(f"\n## {command}\n" in whole for command in commands)


def test_one_command_has_all_its_flags():
    flags = set(re.findall(r"^ {2,6}(?:-\w, )?(--[a-z-]+)", mcprove("check", "--help").stdout, re.MULTILINE))
    page = mcprove("agents", "--command", "check").stdout
    assert set(re.findall(r"^- `(--[a-z-]+)", page, re.MULTILINE)) == flags - {"--help"}
    assert "check" in mcprove("agents", "--command", "chek", status=2).stderr


def test_workflows():
    page = mcprove("agents", "--workflows").stdout
    assert "mcprove check" in page and page in mcprove("agents", "--all").stdout
