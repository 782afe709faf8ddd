"""Archives and folders that are unsafe or damaged get a finding or a refusal."""

import os
import struct
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import BINARY, ENV, brief, findings, mcprove, report
from publishing_harness import PLUGIN, bundle, cargo, check_each, npm, pack, python, rules, skill, token, under, write

METADATA = (
    "Metadata-Version: 2.4\nName: notes\nVersion: 1.0.0\nSummary: Keeps notes.\nLicense-Expression: MIT\n\nNotes."
)
ARCHIVES = {
    "notes.mcpb": bundle(),
    "notes.dxt": bundle(),
    "notes.skill": skill(),
    "notes.tgz": under("package", npm()),
    "notes.crate": under("notes-1.0.0", cargo()),
    "notes.tar.gz": under("notes-1.0.0", python() | {"PKG-INFO": METADATA}),
    "notes.whl": {"notes-1.0.0.dist-info/METADATA": METADATA, "notes/__init__.py": ""},
}
BOTH = ["notes.mcpb", "notes.tgz"]


@pytest.mark.parametrize("name", ARCHIVES)
def test_every_file_of_an_archive_is_searched(name):
    leak = str(Path(next(iter(ARCHIVES[name]))).with_name(".env"))
    result = report("check", pack(name, ARCHIVES[name] | {leak: f"\nTOKEN={token()}\n"}), status=1)
    [error] = findings(result, "error")
    assert error["rule"].endswith("-secret")
    assert error["location"]["file"].endswith(".env") and error["location"]["line"] == 2


@pytest.mark.parametrize("name", BOTH)
def test_what_leaves_the_root_is_an_error(name, tmp_path):
    leaving = {
        "../out-1": "text",
        "a/../../out-2": "text",
        f"{tmp_path}/out-3": "text",
        "..\\out-4": "text",
        "C:\\out-5": "text",
        "out-6": Path("../elsewhere"),
        "out-7": tmp_path / "elsewhere",
    } | ({"out-8": tarfile.TarInfo("../elsewhere")} if name == "notes.tgz" else {})
    staying = {"package/in..1": "text", "package/..in-2": "text", "package/a/in-3": Path("../in..1")}

    errors = findings(report("check", pack(name, ARCHIVES[name] | leaving | staying), status=1), "error")

    assert {error["rule"] for error in errors} == {"unsafe-path"}
    assert [entry for entry in leaving if entry[-5:] not in str(errors)] == []
    assert len(errors) == len(leaving), brief(errors)
    assert os.listdir() == [name]


def test_a_link_that_leaves_the_root_through_another_is_an_error():
    links = {"package/up": Path(".."), "package/out": Path("up/..")}
    result = report("check", pack("notes.tgz", ARCHIVES["notes.tgz"] | links))
    assert rules(result["findings"], "error") == {"unsafe-path"}


@pytest.mark.parametrize("name", BOTH)
def test_a_small_archive_that_unpacks_past_the_limit_is_refused(name):
    path = pack(name, ARCHIVES[name] | {"package/zeros": bytes(2 << 20)})
    assert path.stat().st_size < 10_000
    assert "--max-unpacked-size" in mcprove("check", path, "--max-unpacked-size", "1MiB", status=2).stderr


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize("end", [0, 200, -4])
def test_an_archive_that_is_cut_short_does_not_pass(name, end):
    path = pack(name, ARCHIVES[name])
    path.write_bytes(path.read_bytes()[:end])
    done = mcprove("check", path, status=(1, 2, 3))
    assert name in done.stdout + done.stderr


@pytest.mark.parametrize("size", [2000, 70_000])
def test_a_signed_bundle_is_read(size):
    path = pack("notes.mcpb", bundle())
    path.write_bytes(path.read_bytes() + b"MCPB_SIG_V1" + struct.pack("<I", size) + b"0" * size + b"MCPB_SIG_END")
    assert [artifact["name"] for artifact in report("check", path, status=0)["artifacts"]] == ["notes"]


def test_links_in_a_folder_are_warnings_and_are_not_followed(tmp_path):
    write("outside", {"key.txt": token()})
    links = {
        "itself": {"notes/a": Path("a")},
        "pair": {"notes/a": Path("b"), "notes/b": Path("a")},
        "parent": {"notes/deep/a": Path("..")},
        "dangling": {"notes/a": Path("absent")},
        "file-outside": {"notes/a": tmp_path / "outside/key.txt"},
        "folder-outside": {"notes/a": Path("../../../outside")},
    }
    found = check_each(tmp_path / "all", {name: skill() | files for name, files in links.items()})
    seen = {name: {(it["rule"], it["severity"]) for it in found[name]} for name in links}
    assert seen == dict.fromkeys(links, {("unsafe-path", "warning")})


@pytest.mark.parametrize(("path", "status"), [("notes", (0, 1)), ("SKILL.md", (2, 3)), ("pipe.mcpb", (2, 3))])
def test_a_fifo_is_not_waited_for(path, status):
    write(".", skill())
    for name in ("notes/pipe.md", "notes/package.json", "notes/.gitignore", "SKILL.md", "pipe.mcpb"):
        os.mkfifo(name)
    assert subprocess.run([BINARY, "check", path], env=ENV, capture_output=True, timeout=10).returncode in status


BINARY_MANIFESTS = ["SKILL.md", "manifest.json", PLUGIN, ".mcp.json", "package.json", "pyproject.toml", "Cargo.toml"]


@pytest.mark.parametrize("name", [*BINARY_MANIFESTS, "server.json"])
def test_a_binary_manifest_is_an_error(name):
    write("notes", {name: bytes(range(256))})
    errors = findings(report("check", f"notes/{name}", status=1), "error")
    assert [error["location"]["file"] for error in errors] == [f"notes/{name}"]
