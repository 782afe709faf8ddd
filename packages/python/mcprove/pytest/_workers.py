"""Lets the workers of pytest-xdist share a result. Each collects for itself, and all must find the same items."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any, Callable

import pytest

from .._errors import McproveError

_FOLDER = "_mcprove_folder"
_LONGEST_WAIT_SECONDS = 3600


def tell_worker(node: Any) -> None:
    """The folder is made only if a worker has something to share."""
    name = os.path.join(tempfile.gettempdir(), f"mcprove-pytest-{os.urandom(8).hex()}")
    node.workerinput["mcprove_folder"] = vars(node.config).setdefault(_FOLDER, name)


def clean_up(config: pytest.Config) -> None:
    if folder := vars(config).get(_FOLDER):
        shutil.rmtree(folder, ignore_errors=True)


def once_for_all_workers(config: pytest.Config, key: str, work: Callable[[], Any]) -> Any:
    folder = getattr(config, "workerinput", {}).get("mcprove_folder")
    if folder is None:
        return work()
    Path(folder).mkdir(mode=0o700, exist_ok=True)
    claim = Path(folder, hashlib.sha256(key.encode()).hexdigest())
    try:
        claim.mkdir()
    except FileExistsError:
        return _await_outcome(claim / "outcome")
    outcome: dict[str, Any] = {"error": "the worker that ran mcprove was interrupted"}
    try:
        outcome = {"result": work()}
    except McproveError as error:
        outcome = {"error": str(error)}
    finally:
        (claim / "partial").write_text(json.dumps(outcome))
        (claim / "partial").rename(claim / "outcome")
    return _await_outcome(claim / "outcome")


def _await_outcome(file: Path) -> Any:
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while not file.exists():
        if time.monotonic() > deadline:
            raise McproveError("the worker that ran mcprove gave no result")
        time.sleep(0.05)
    outcome = json.loads(file.read_text())
    if "error" in outcome:
        raise McproveError(outcome["error"])
    return outcome["result"]
