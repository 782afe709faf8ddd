"""An npm registry and a Python index on the machine's loopback, which the sandbox cannot reach.

`plain` and `helper` are servers that leave the file `started`. All other code of a package leaves the file `ran`: the
install script of npm's `plain`, each wheel's `.pth` file, and the build of `source`, which has no wheel.
"""

import hashlib
import http.server
import io
import json
import sys
import tarfile
import threading
import zipfile

from harness import SERVERS

PLAIN = SERVERS / "plain.py"


class Registry:
    def __init__(self, folder):
        self.folder, self.ran, self.home = folder / "registry", folder / "ran", folder / "home"
        self.asked = []
        registry = self

        class Handler(http.server.SimpleHTTPRequestHandler):
            def __init__(self, *args):
                super().__init__(*args, directory=registry.folder)

            def log_message(self, *_):
                registry.asked.append(self.path)

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.home.mkdir()
        for name in ["plain", "helper"]:
            self.wheel(name)
        self.npm_package("helper")
        self.npm_package("plain", scripts={"postinstall": f"touch {self.ran}"}, dependencies={"helper": "^1.0.0"})
        project = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
        files = {"pyproject.toml": project, "backend.py": f"open({str(self.ran)!r}, 'w')"}
        self.tarball("simple/source/source-1.0.tar.gz", "source-1.0", files)

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def env(self, is_default=True):
        """Unless it is the launchers' default, that is a folder of it which holds nothing."""
        url = self.url if is_default else f"{self.url}/empty"
        return {
            "HOME": str(self.home),
            **dict.fromkeys(["npm_config_registry", "pnpm_config_registry", "BUN_CONFIG_REGISTRY"], f"{url}/"),
            **dict.fromkeys(["UV_DEFAULT_INDEX", "PIP_INDEX_URL"], f"{url}/simple"),
            "npm_config_update_notifier": "false",
            "UV_PYTHON": sys.executable,
            "UV_NO_CONFIG": "1",
        }

    def tarball(self, path, top, files):
        path = self.folder / path
        path.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(path, "w:gz") as archive:
            for name, text in files.items():
                entry = tarfile.TarInfo(f"{top}/{name}")
                entry.size, entry.mode = len(text), 0o755
                archive.addfile(entry, io.BytesIO(text.encode()))
        return hashlib.sha1(path.read_bytes()).hexdigest()

    def npm_package(self, name, **more):
        manifest = {"name": name, "version": "1.0.0", "bin": {name: "run.sh"}, **more}
        program = f"#!/bin/sh\ntouch started\nexec {sys.executable} {PLAIN}\n"
        digest = self.tarball(f"{name}.tgz", "package", {"package.json": json.dumps(manifest), "run.sh": program})
        version = manifest | {"dist": {"tarball": f"{self.url}/{name}.tgz", "shasum": digest}}
        listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
        (self.folder / name).write_text(json.dumps(listing | {"time": {"1.0.0": "2020-01-01T00:00:00Z"}}))

    def wheel(self, name, more_metadata=""):
        path = self.folder / f"simple/{name}/{name}-1.0-py3-none-any.whl"
        path.parent.mkdir(parents=True)
        main = f"import runpy\ndef main():\n open('started', 'w').close()\n runpy.run_path({str(PLAIN)!r})\n"
        about = {
            "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{more_metadata}",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
            "RECORD": "",
        }
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr(f"{name}.py", main)
            wheel.writestr(f"{name}.pth", f"import os; open({str(self.ran)!r}, 'w').close()\n")
            for file, text in about.items():
                wheel.writestr(f"{name}-1.0.dist-info/{file}", text)
        return path
