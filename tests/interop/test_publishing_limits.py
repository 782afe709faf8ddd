"""Every limit, at its value and one past it."""

import pytest

from harness import mcprove, report
from publishing_harness import cargo, check_each, listing, npm, pack, rules, skill, token, under, write

PROVIDED = "io.modelcontextprotocol.registry/publisher-provided"


def text(length):
    return ("Use when asked to tidy notes. " * length)[: length - 1] + "."


def claude_code(**keys):
    return under(".claude/skills", skill(**keys))


def meta(content):
    return listing(_meta={PROVIDED: {"a": content}})


def dependencies(count):
    return npm(dependencies={f"part-{n}": "1.0.0" for n in range(count)}) | {"package-lock.json": {}}


# The limit, what makes an artifact of a size, and the finding past the limit.
LIMITS = {
    "name": (64, lambda n: skill(name="a" * n), "skill-name", "error"),
    "name-in-code-points": (64, lambda n: skill(name="é" * n), "skill-name", "error"),
    "description": (1024, lambda n: skill(description=text(n)), "skill-description", "error"),
    "description-in-code-points": (1024, lambda n: skill(description="東" * n), "skill-description", "error"),
    "listed": (
        1536,
        lambda n: claude_code(description=text(900), when_to_use=text(n - 900)),
        "skill-description",
        None,
    ),
    "compatibility": (500, lambda n: skill(compatibility=text(n)), "skill-frontmatter", "error"),
    "lines": (500, lambda n: skill("Read.\n" * (n - 4)), "skill-length", "warning"),
    "tokens": (5000, lambda n: skill(text(4 * n - 1) + "\n"), "skill-length", "warning"),
    "server-name": (200, lambda n: listing(name="com.example/".ljust(n, "a")), "server-json", "error"),
    "server-description": (100, lambda n: listing(description="é" * n), "server-json", "error"),
    "server-title": (100, lambda n: listing(title="é" * n), "server-json", "error"),
    "server-version": (255, lambda n: listing(version="1.0.0-".ljust(n, "a")), "server-json", "error"),
    "server-meta": (4096, lambda n: meta("a" * (n - 8)), "server-json", "error"),
    "server-meta-escaped": (4096, lambda n: meta("<" * 600 + "a" * (n - 3608)), "server-json", "error"),
    "npm-name": (214, lambda n: npm(name="a" * n), "package-metadata", "error"),
    "npm-scoped-name": (214, lambda n: npm(name="@notes/".ljust(n, "a")), "package-metadata", "error"),
    "cargo-name": (64, lambda n: cargo(name="a" * n), "package-metadata", "error"),
    "dependencies": (30, dependencies, "package-dependencies", None),
}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    cases = {f"{name}-{more}": make(limit + more) for name, (limit, make, *_) in LIMITS.items() for more in (0, 1)}
    return check_each(tmp_path_factory.mktemp("limits"), cases)


@pytest.mark.parametrize("name", LIMITS)
def test_limits_of_the_formats(name, found):
    *_, rule, severity = LIMITS[name]
    severities = [severity] if severity else ["error", "warning", "info"]
    assert rule not in rules(found[f"{name}-0"], *severities)
    assert rule in rules(found[f"{name}-1"], *severities)


FILES = skill() | {"notes/a.txt": "a" * 5000, "notes/b.txt": "b" * 5000}
FLAT = {name.removeprefix("notes/"): content for name, content in FILES.items()}


@pytest.mark.parametrize("name", ["notes", "notes.zip", "notes.tgz"])
@pytest.mark.parametrize(
    ("flag", "limit"), [("--max-items", len(FILES)), ("--max-unpacked-size", sum(map(len, FILES.values())))]
)
def test_limits_of_a_folder_or_archive(name, flag, limit):
    path = pack(name, FILES) if "." in name else write(name, FLAT)
    mcprove("check", path, flag, limit)
    assert flag in mcprove("check", path, flag, limit - 1, status=2).stderr


def test_a_file_over_the_document_limit_is_listed_as_not_checked():
    write("notes", FLAT | {"large.txt": f"{token()}\n".ljust(6000)})
    assert report("check", "notes", "--max-document-size", 6000, status=1)["skipped"] == []
    assert "large.txt" in str(report("check", "notes", "--max-document-size", 5999, status=0)["skipped"])
