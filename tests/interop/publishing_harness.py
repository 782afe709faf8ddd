"""Makes skills, extensions and packages that are correct until a test changes them."""

import io
import json
import os
import random
import string
import tarfile
import zipfile
from pathlib import Path

from harness import report

DESCRIPTION = "Tidies notes into a list. Use when asked to sort or tidy notes."
SCHEMA = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json"
PLUGIN = ".claude-plugin/plugin.json"


def token(seed=""):
    """Shaped like a GitHub token, and made at run time so that no scanner finds one in this repository."""
    return "gh" + "p_" + "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=36))


def skill(body="Read the notes.\n", **keys):
    keys = {"name": "notes", "description": DESCRIPTION} | keys
    head = "".join(f"{key}: {value}\n" for key, value in keys.items())
    return {f"{keys['name']}/SKILL.md": f"---\n{head}---\n{body}"}


def bundle(**keys):
    config = {"command": "node", "args": ["${__dirname}/main.js"]}
    manifest = {"manifest_version": "0.3", "name": "notes", "version": "1.0.0", "description": "Keeps notes."}
    manifest |= {
        "author": {"name": "Notes"},
        "server": {"type": "node", "entry_point": "main.js", "mcp_config": config},
    }
    return {"manifest.json": manifest | keys, "main.js": "serve();\n"}


def plugin(**keys):
    manifest = {"name": "notes", "version": "1.0.0", "description": "Keeps notes.", "author": {"name": "Notes"}}
    return {PLUGIN: manifest | keys}


def servers(**server):
    return {".mcp.json": {"mcpServers": {"notes": server}}}


def listing(**keys):
    server = {"$schema": SCHEMA, "name": "com.example/notes", "description": "Keeps notes.", "version": "1.0.0"}
    return {"server.json": server | {"remotes": [{"type": "streamable-http", "url": "https://example.com/mcp"}]} | keys}


def npm(**keys):
    manifest = {"name": "notes", "version": "1.0.0", "description": "Keeps notes.", "license": "MIT"}
    return {"package.json": manifest | keys, "README.md": "Keeps notes.\n"}


def python(more=""):
    head = '[project]\nname = "notes"\nversion = "1.0.0"\ndescription = "Keeps notes."\n'
    return {"pyproject.toml": f'{head}license = "MIT"\nreadme = "README.md"\n{more}', "README.md": "Keeps notes.\n"}


def cargo(more="", name="notes"):
    head = f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\ndescription = "Keeps notes."\n'
    return {"Cargo.toml": f'{head}license = "MIT"\n{more}', "README.md": "Notes.\n", "src/main.rs": "fn main() {}\n"}


def encoded(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content, indent=2, ensure_ascii=False)).encode()


def write(folder, files):
    """A file's content is bytes, text, a value for JSON, or the Path that it is a link to."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        else:
            path.write_bytes(encoded(content))
    return Path(folder)


def pack(name, files):
    """As `write`, but into a ZIP file or a gzipped tar file, by the name."""
    if name.endswith((".tgz", ".tar.gz", ".crate")):
        with tarfile.open(name, "w:gz") as archive:
            for path, content in files.items():
                entry, data = tarfile.TarInfo(path), b""
                if isinstance(content, Path):
                    entry.type, entry.linkname = tarfile.SYMTYPE, str(content)
                elif isinstance(content, tarfile.TarInfo):
                    entry.type, entry.linkname = tarfile.LNKTYPE, content.name
                else:
                    data = encoded(content)
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
    else:
        with zipfile.ZipFile(name, "w") as archive:
            for path, content in files.items():
                entry, link = zipfile.ZipInfo(path), isinstance(content, Path)
                entry.external_attr = (0o120777 if link else 0o100644) << 16
                archive.writestr(entry, str(content) if link else encoded(content), zipfile.ZIP_DEFLATED)
    return Path(name)


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def check_each(folder, cases, *flags):
    """Checks all cases in one run, each in a folder of its own, and gives the findings of each."""
    for name, files in cases.items():
        write(folder / name, files)
    result = report("check", folder, *flags)

    def case_of(file):
        return Path(os.path.abspath(file)).relative_to(folder).parts[0]

    found = {case_of(artifact["file"]): [] for artifact in result["artifacts"]}
    for finding in result["findings"]:
        found.setdefault(case_of(finding["location"]["file"]), []).append(finding)
    return found


def rules(found, *severities):
    return {finding["rule"] for finding in found if finding["severity"] in severities}
