"""With a token in every file, `package-secret` names the files that npm and Cargo would pack."""

import json
import os
import shutil
from pathlib import Path

import pytest

from harness import report, run
from publishing_harness import cargo, encoded, npm, token, write

FILES = """README.md LICENSE CHANGELOG.md .env .npmrc .hidden/a.txt a.log a.orig index.js cli.js yarn.lock lib/a.js
lib/a.map lib/keep.log lib/deep/b.js lib/deep/README.md docs/a.md docs/lib/c.js dist/a.js src/main.rs src/.env
src/data.txt target/a.txt""".split()

NPM = {
    "defaults": npm(),
    "gitignore": npm() | {".gitignore": "*.log\n!keep.log\n/lib/deep\ndist/\n.env\n", "docs/.gitignore": "*.md\n"},
    "npmignore": npm(main="lib/a.js") | {".gitignore": ".env\n", ".npmignore": "lib\nREADME.md\n"},
    "files": npm(files=["lib", "!lib/*.map"], bin="cli.js") | {".npmignore": "lib\n", "lib/.npmignore": "*.log\n"},
    "globs": npm(files=["*.js", "docs/*", "lib/**/*.md", "./dist/", ".npmrc", "yarn.lock"]),
    "named": npm(files=["lib/a.js", "lib/deep", "src/*.{rs,txt}"]) | {"lib/.gitignore": "*.js\n"},
}
CARGO = {
    "defaults": cargo(),
    "gitignore": cargo() | {".gitignore": "*.log\n!keep.log\n.env\n", "docs/.gitignore": "*.md\n"},
    "exclude": cargo('exclude = ["/lib", "*.md", "!CHANGELOG.md"]\n'),
    "include": cargo('include = ["src/", "lib/*.js", "!*.txt", ".env"]\n') | {".gitignore": ".env\nlib\n"},
    "nested": cargo() | {"docs/Cargo.toml": '[package]\nname = "inner"\nversion = "1.0.0"\npublish = false\n'},
}


def plant(files):
    """Writes the project, and gives the names of the files that hold a token."""
    files = dict.fromkeys(FILES, "") | files
    planted = {name for name in files if name not in ("package.json", "Cargo.toml")}
    write(".", files | {name: encoded(files[name]) + f"\n# {token(name)}\n".encode() for name in planted})
    return planted


def named():
    found = report("check", "--package-path", ".")["findings"]
    return {os.path.relpath(it["location"]["file"]) for it in found if it["rule"] == "package-secret"}


@pytest.mark.parametrize("name", NPM)
def test_npm(name):
    planted = plant(NPM[name])
    done = run("npm", "pack", "--dry-run", "--json", "--ignore-scripts", env={"npm_config_update_notifier": "false"})
    assert named() == planted & {file["path"] for file in json.loads(done.stdout)[0]["files"]}


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
@pytest.mark.parametrize(("name", "git"), [*((name, True) for name in CARGO), ("defaults", False)])
def test_cargo(name, git):
    planted = plant(CARGO[name])
    if git:
        run("git", "init")
        run("git", "add", "Cargo.toml")
    env = {key: value for key, value in os.environ.items() if key.startswith("RUSTUP_") or key == "CARGO_HOME"}
    found = named()
    done = run("cargo", "package", "--list", "--offline", "--allow-dirty", env=env)
    assert found == planted & {str(Path(line)) for line in done.stdout.splitlines()}
