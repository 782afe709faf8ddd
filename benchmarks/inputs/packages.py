"""An npm package with any number of installed files, and one flaw of its own."""

import json
from pathlib import Path

FILES_EACH = 50


def write(folder: Path, count: int) -> tuple[Path, Path]:
    """Gives the package, and its command, which lacks a #! line. So does that of every dependency."""
    root = folder / f"package-{count}"
    dependencies = [root / f"node_modules/part-{number}" for number in range(count // FILES_EACH)]
    for package in [root, *dependencies]:
        (package / "lib").mkdir(parents=True, exist_ok=True)
        (package / "package.json").write_text(json.dumps({"name": package.name, "version": "1.0.0", "bin": "cli.js"}))
        (package / "cli.js").write_text("serve();\n")
        for number in range(FILES_EACH - 2):
            (package / f"lib/{number}.js").write_text(f"export const value = {number};\n")
    return root, root / "cli.js"
