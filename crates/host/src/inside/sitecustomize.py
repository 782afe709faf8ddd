"""Python loads this before the server, through PYTHONPATH.

It tells mcprove which programming errors the server's own code raises, and which of its lines run.
`mod.rs` describes the log.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # Importing `typing` would slow every Python program that the server starts.
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType, FrameType, ModuleType, TracebackType
    from typing import Any

PROGRAMMING_ERRORS = (TypeError, AttributeError, NameError, KeyError, IndexError, ZeroDivisionError, UnboundLocalError)
# These raise a RuntimeError only when they are used wrongly, as by `asyncio.run` inside a running loop.
CONTROL_FLOW = ("contextlib", "asyncio", "threading", "concurrent")
MOST_RAISED = 2000
# Tracing a function beyond this would make a server that computes seem slow.
MOST_STEPS = 100_000
# Those below are kept for debuggers, coverage tools and profilers.
TOOL_ID = 4
HERE = os.path.dirname(__file__)
LIBRARY = os.path.dirname(os.__file__) + os.sep


def installed_package(file: str) -> str | None:
    """The top-level name of a file that lies among installed packages."""
    parts = file.split(os.sep)
    for at in reversed(range(len(parts) - 1)):
        if parts[at] in ("site-packages", "dist-packages"):
            return parts[at + 1].removesuffix(".py")
    return None


def is_console_script(file: str) -> bool:
    """Whether an installer wrote it, only to call a package."""
    return os.path.basename(os.path.dirname(file)) in ("bin", "Scripts") and not file.endswith(".py")


def started_package() -> str | None:
    """The package that `-m` or a console script names."""
    words = sys.orig_argv
    if sys.argv[:1] == ["-m"]:
        return words[len(words) - len(sys.argv)].removeprefix("-m").split(".")[0]
    if not (sys.argv and is_console_script(os.path.abspath(sys.argv[0])) and os.path.isfile(sys.argv[0])):
        return None
    with open(sys.argv[0], errors="replace") as script:
        imports = [line.split()[1] for line in script.read(4096).splitlines() if line.lstrip().startswith("from ")]
    return imports[-1].split(".")[0] if imports else None


def lines_of(code: CodeType) -> Iterator[int]:
    yield from (line for _, _, line in code.co_lines() if line)
    for inner in code.co_consts:
        if isinstance(inner, type(code)):
            yield from lines_of(inner)


def is_thrown(frame: FrameType) -> bool:
    """Whether the frame stands at a `raise` statement."""
    import opcode

    return opcode.opname[frame.f_code.co_code[frame.f_lasti]] in ("RAISE_VARARGS", "RERAISE")


def is_programming_error(error: BaseException, below: TracebackType | None) -> bool:
    """`below` is the part of its traceback in what the current frame has called."""
    if below is None or type(error) is not RuntimeError:
        return below is None and type(error) in PROGRAMMING_ERRORS
    while below:
        if below.tb_frame.f_globals.get("__name__", "").split(".")[0] not in CONTROL_FLOW:
            return False
        below = below.tb_next
    return True


class Watcher:
    def __init__(self, log: int) -> None:
        self.log = log
        self.started = started_package()
        # By the name that its code has, each file's full path if it is the server's own.
        self.paths: dict[str, str | None] = {}
        self.seen: set[tuple[str, int]] = set()
        self.raised = 0
        self.syntax: dict[str, Any] = {}

    def write(self, record: dict[str, object]) -> None:
        import json

        try:
            os.write(self.log, (json.dumps(record) + "\n").encode())
        except OSError:
            self.paths = dict.fromkeys(self.paths)

    def own_path(self, file: str) -> str | None:
        if file not in self.paths:
            path = os.path.abspath(file)
            package = installed_package(path)
            is_local = not path.startswith((LIBRARY, HERE)) and not is_console_script(path)
            is_own = (package == self.started if package else is_local) and os.path.isfile(path)
            self.paths[file] = path if is_own else None
        return self.paths[file]

    def note_start(self, code: CodeType) -> bool:
        """Whether the code is the server's own."""
        path = self.own_path(code.co_filename)
        if path and code.co_name == "<module>":
            self.write({"lines": {"file": path, "all": sorted(set(lines_of(code)))}})
        return bool(path)

    def note_line(self, code: CodeType, line: int) -> None:
        if line and (code.co_filename, line) not in self.seen:
            self.seen.add((code.co_filename, line))
            self.write({"lines": {"file": self.paths[code.co_filename], "ran": [line]}})

    def note_exception(self, frame: FrameType, error: BaseException, trace: TracebackType | None) -> None:
        if not is_programming_error(error, trace.tb_next if trace else None):
            return
        path = self.own_path(frame.f_code.co_filename)
        if not path or self.raised >= MOST_RAISED:
            return
        try:
            if not is_thrown(frame) and not self.is_expected(frame, error):
                self.raised += 1
                what = {"kind": type(error).__name__, "message": str(error)[:300]}
                self.write({"raised": {**what, "file": path, "line": frame.f_lineno}})
        except Exception as failure:  # Nothing that goes wrong here may reach the server.
            self.write({"failed": repr(failure)})

    def is_expected(self, frame: FrameType | None, error: BaseException) -> bool:
        """Whether the server's code is waiting to catch this very kind of error."""
        names = {kind.__name__ for kind in type(error).__mro__} - {"Exception", "BaseException"}
        while frame:
            path = self.own_path(frame.f_code.co_filename)
            if path and names & set(self.caught_at(path, frame.f_lineno)):
                return True
            frame = frame.f_back
        return False

    def caught_at(self, path: str, line: int) -> Iterator[str]:
        """The names in each `except` clause, and each `with suppress(…)`, around a line."""
        import ast

        if path not in self.syntax:
            with open(path, "rb") as source:
                nodes = ast.walk(ast.parse(source.read()))
            self.syntax[path] = [it for it in nodes if isinstance(it, ast.Try | ast.With)]
        for block in self.syntax[path]:
            if block.body[0].lineno <= line <= block.body[-1].end_lineno:
                heads = [it.type for it in block.handlers if it.type] if isinstance(block, ast.Try) else block.items
                yield from (it.id for head in heads for it in ast.walk(head) if isinstance(it, ast.Name))

    def monitor(self, monitoring: Any) -> None:
        """From Python 3.12 on. Each place costs time only when it first runs."""
        events = monitoring.events

        def on_start(code: CodeType, _offset: int) -> object:
            if self.note_start(code):
                monitoring.set_local_events(TOOL_ID, code, events.LINE)
            return monitoring.DISABLE

        def on_line(code: CodeType, line: int) -> object:
            self.note_line(code, line)
            return monitoring.DISABLE

        def on_raise(_code: CodeType, _offset: int, error: BaseException) -> None:
            self.note_exception(sys._getframe(1), error, error.__traceback__)

        monitoring.use_tool_id(TOOL_ID, "mcprove")
        for event, callback in [(events.PY_START, on_start), (events.LINE, on_line), (events.RAISE, on_raise)]:
            monitoring.register_callback(TOOL_ID, event, callback)
        monitoring.set_events(TOOL_ID, events.PY_START | events.RAISE)

    def trace(self) -> None:
        """Before Python 3.12. This slows all code, so it is off while a dependency is imported."""
        import threading
        from collections import Counter
        from importlib.machinery import SourceFileLoader

        steps: Counter[CodeType] = Counter()

        def in_own_code(frame: FrameType, event: str, given: Any) -> Any:
            steps[frame.f_code] += 1
            if steps[frame.f_code] > MOST_STEPS:
                frame.f_trace = None
                return None
            if event == "line":
                self.note_line(frame.f_code, frame.f_lineno)
            elif event == "exception":
                self.note_exception(frame, given[1], given[2])
            return in_own_code

        def on_call(frame: FrameType, _event: str, _given: object) -> Any:
            code = frame.f_code
            if self.paths.get(code.co_filename, "") is None or steps[code] > MOST_STEPS:
                return None
            return in_own_code if self.note_start(code) else None

        def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
            outer = sys.gettrace()
            if outer not in (None, on_call):  # A debugger or a coverage tool has taken over.
                return run_module(loader, module)
            sys.settrace(on_call if self.own_path(loader.path) else None)
            try:
                return run_module(loader, module)
            finally:
                sys.settrace(outer)

        run_module = SourceFileLoader.exec_module
        setattr(SourceFileLoader, "exec_module", exec_module)  # noqa: B010
        threading.settrace(on_call)
        sys.settrace(on_call)


def watch() -> None:
    try:
        # The log is gone once the server runs, so the programs that it starts are left alone.
        log = os.open(os.environ["MCPROVE_INSIDE"], os.O_WRONLY | os.O_APPEND)
    except (KeyError, OSError):
        return
    try:
        watcher = Watcher(log)
        watcher.write({"watching": True})
        if monitoring := getattr(sys, "monitoring", None):
            watcher.monitor(monitoring)
        else:
            watcher.trace()
    except Exception:
        os.write(log, b'{"failed": "this Python cannot be watched"}\n')


def load_the_users_own() -> None:
    """This file has taken the place of any other `sitecustomize`."""
    sys.path[:] = [folder for folder in sys.path if folder != HERE]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = own


load_the_users_own()
watch()
