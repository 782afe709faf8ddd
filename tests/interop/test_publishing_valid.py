"""Real, valid artifacts get no error, and what only looks like a secret is not one."""

import base64
import hashlib

import pytest

from harness import DATA, INSTALLED, MODULES, REFERENCE_SERVERS, brief, findings, needs_data, report
from publishing_harness import bundle, check_each, npm, skill, token, under

ARTIFACTS = DATA / "artifacts"
VALID = {
    "skills": ("--skill-path", 6),
    "skills-claude-code": ("--skill-path", 1),
    "mcpb": ("--extension-path", 2),
    "plugins": ("--extension-path", 3),
    "server-json": ("--package-path", 3),
}


@needs_data
@pytest.mark.parametrize("kind", VALID)
@pytest.mark.parametrize("pattern", ["*", "*/*"], ids=["folders", "files"])
def test_valid_files_have_no_error(kind, pattern):
    flag, count = VALID[kind]
    profile = ["--profile", "claude-code"] if kind == "skills-claude-code" else []
    first, *others = sorted((ARTIFACTS / kind).glob(pattern))

    result = report("check", first, *(word for path in others for word in (flag, path)), *profile)

    assert brief(findings(result, "error")) == []
    assert len(result["artifacts"]) == count


@needs_data
def test_claude_code_keys_need_their_profile():
    result = report("check", ARTIFACTS / "skills-claude-code", status=1)
    assert {finding["rule"] for finding in findings(result, "error")} == {"skill-frontmatter"}


@pytest.mark.parametrize("name", REFERENCE_SERVERS)
def test_installed_reference_servers_have_no_error(name):
    [folder] = [
        *MODULES.glob(f"@modelcontextprotocol/server-{name}"),
        *INSTALLED.glob(f"py/lib/*/site-packages/mcp_server_{name}-*.dist-info"),
    ]
    result = report("check", folder)
    assert brief(findings(result, "error")) == []
    assert len(result["artifacts"]) == 1


def test_hashes_urls_and_identifiers_are_not_secrets(tmp_path):
    digest = hashlib.sha512(b"notes").digest()
    lines = {
        "sha256": f'fileSha256 = "{digest[:32].hex()}"',
        "commit": f"commit: {digest[:20].hex()}",
        "integrity": f'"integrity": "sha512-{base64.b64encode(digest).decode()}"',
        "image": f"FROM node@sha256:{digest[:32].hex()}",
        "uuid": 'client_id = "3f2b8c1e-9d4a-4e7b-a6c5-0b1d2e3f4a5b"',
        "url": 'token_url = "https://login.example.com/oauth2/v2.0/token"',
        "url-with-hash": f"https://example.com/notes/blob/{digest[:20].hex()}/README.md",
        "identifier": "const apiKey = getApiKeyFromEnvironmentOrConfiguration2;",
        "variable-name": 'TOKEN_VARIABLE = "NOTES_PERSONAL_ACCESS_TOKEN"',
        "reference": "API_KEY=${NOTES_API_KEY}",
        "placeholder": 'api_key = "your-api-key-goes-here"',
        "real": token(),
    }
    cases = {}
    for name, line in lines.items():
        note = {"settings.txt": f"{line}\n"}
        cases[name] = skill() | under("notes", note) | under("npm", npm() | note) | under("bundle", bundle() | note)

    found = check_each(tmp_path, cases)

    secrets = {(name, it["rule"]) for name in lines for it in found[name] if it["rule"].endswith("-secret")}
    assert secrets == {("real", f"{kind}-secret") for kind in ("skill", "extension", "package")}
