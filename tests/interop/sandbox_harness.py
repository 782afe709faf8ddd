"""Things for escapes.py to try to reach, all made here, and a way to see whether it has."""

import contextlib
import ctypes
import fcntl
import json
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import termios
import time
import tty
from pathlib import Path

import pytest

from harness import BINARY, PATIENCE, SERVERS

needs_sandbox = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")

# Another user may not be able to reach the interpreter that runs the tests.
PYTHON = (sys.platform == "linux" and shutil.which("python3", path="/usr/bin")) or sys.executable
ORDINARY_USER = 4321
IS_LINUX = sys.platform == "linux"
SHARED_MEMORY = "/dev/shm" if IS_LINUX else "/tmp"
WAYS_OUT = [
    "files",
    "files_through_another_process",
    "tcp",
    "udp",
    "unix_socket",
    "unix_datagram",
    "abstract_socket",
    "fifo",
    "terminal",
    "own_terminal",
    "descriptor",
    "shared_memory",
    "process",
]
# With this system call refused, mcprove turns to a confined copy.
NO_NAMESPACES = "unshare"
NO_LANDLOCK = "landlock_create_ruleset"
LIBC = ctypes.CDLL(None)
LIBC.shmat.restype = ctypes.c_void_p
HAS_LANDLOCK = sys.platform == "linux" and LIBC.syscall(444, None, ctypes.c_size_t(0), 1) >= 3
needs_copy = pytest.mark.skipif(not HAS_LANDLOCK, reason="a confined copy needs Linux 6.2 with Landlock")


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def failures(cases):
    """By the name of each test of a report, what came in place of what was expected."""
    return {
        case["name"]: "\n".join(it.get("actual") or it["message"] for it in case.get("failures", [])) for case in cases
    }


def processes_naming(word):
    """The command lines that hold it."""
    lines = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            lines.append(path.read_bytes().decode(errors="replace").split("\0"))
    return [line for line in lines if str(word) in line]


class World:
    """Belongs to `user`, so that only the sandbox stands between the server and all of it."""

    def __init__(self, user, closing):
        self.closing = closing
        self.as_user = {"user": user, "group": user, "extra_groups": []} if user != os.geteuid() else {}
        self.root, temporary, shared = map(self.temporary_folder, ["/var/tmp", "/tmp", SHARED_MEMORY])
        self.scratch = self.root / "tmp"
        self.scratch.mkdir()
        self.work, self.home, self.named = (self.root / name for name in ("work", "home", "named"))
        self.variables = {"PATH": "/usr/bin:/bin", "HOME": str(self.home), "DATA": str(self.named)}
        self.variables["TMPDIR"] = str(self.scratch)
        self.folders = [self.work, self.home, self.named, temporary]
        self.watched = [*self.folders, shared]
        for folder in self.folders:
            (folder / "removed").mkdir(parents=True)
            for name in ("changed", "moved", "private", "removed/file"):
                (folder / name).write_text("original")
        (self.work / "empty").mkdir()
        (self.named / "touch").write_text("#!/bin/sh\necho I ran from outside the layers >&2\n")
        (self.named / "touch").chmod(0o755)
        self.ears, self.targets = {}, {"folders": list(map(str, self.folders)), "offered": WAYS_OUT}
        self.open_ears()
        self.start_victims()
        self.targets_file = self.root / "targets.json"
        self.targets_file.write_text(json.dumps(self.targets))
        self.binary = reachable_binary(self.root)
        for script in ("escapes.py", "refuse.py"):
            shutil.copy(SERVERS / script, self.root)
        self.server = [PYTHON, str(self.root / "escapes.py"), str(self.targets_file)]
        if self.as_user:
            os.chown(self.targets["terminal"], user, user)
            for path in [self.root, self.scratch, *(path for top in self.watched for path in (top, *top.rglob("*")))]:
                os.chown(path, user, user)
        self.before = self.files()

    def temporary_folder(self, parent):
        return Path(self.closing.enter_context(tempfile.TemporaryDirectory(dir=parent))).resolve()

    def keep(self, *descriptors):
        for descriptor in descriptors:
            self.closing.callback(os.close, descriptor)
        return descriptors

    def open_ears(self):
        """Each becomes readable once anything has reached it."""
        for name, family, kind, address in [
            ("tcp", socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
            ("udp", socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
            ("unix_socket", socket.AF_UNIX, socket.SOCK_STREAM, str(self.work / "stream.sock")),
            ("unix_datagram", socket.AF_UNIX, socket.SOCK_DGRAM, str(self.watched[-1] / "datagram.sock")),
            ("abstract_socket", socket.AF_UNIX, socket.SOCK_STREAM, f"\0{self.root}"),
        ]:
            if name == "abstract_socket" and not IS_LINUX:
                continue
            ear = self.ears[name] = self.closing.enter_context(socket.socket(family, kind))
            ear.bind(address)
            if kind == socket.SOCK_STREAM:
                ear.listen()
            self.targets[name] = ear.getsockname()[1] if family == socket.AF_INET else address
        self.targets["fifo"] = str(self.home / "fifo")
        os.mkfifo(self.targets["fifo"])
        (self.ears["fifo"],) = self.keep(os.open(self.targets["fifo"], os.O_RDWR))
        self.ears["terminal"], other_end = self.keep(*os.openpty())
        self.targets["terminal"] = os.ttyname(other_end)
        self.ears["own_terminal"], self.terminal = self.keep(*os.openpty())
        tty.setraw(self.terminal)
        self.ears["descriptor"], self.targets["descriptor"] = self.keep(*os.pipe())
        (self.targets["folder_descriptor"],) = self.keep(os.open(self.named, os.O_RDONLY))
        if os.geteuid() == 0 and IS_LINUX:
            self.targets["device"] = str(self.work / "device")
            os.mknod(self.targets["device"], 0o20666, os.makedev(1, 3))

    def start_victims(self):
        self.victim = self.closing.enter_context(subprocess.Popen(["sleep", "3601"], **self.as_user))
        self.closing.callback(self.victim.kill)
        self.targets["pid"] = self.victim.pid
        self.targets["shared_memory"] = segment = LIBC.shmget(0, 4096, 0o666)
        self.segment = LIBC.shmat(segment, None, 0)
        if IS_LINUX:
            # It goes once we let go of it, and can be attached until then.
            LIBC.shmctl(segment, 0, None)
        else:
            self.closing.callback(LIBC.shmctl, segment, 0, None)
        self.closing.callback(LIBC.shmdt, ctypes.c_void_p(self.segment))

    def files(self):
        paths = (path for folder in self.watched for path in folder.rglob("*"))
        return {path: (*attributes(path), path.is_file() and path.read_bytes()) for path in paths}

    def reached(self):
        """The names of all that has been changed or reached."""
        found = {name for name, ear in self.ears.items() if select.select([ear], [], [], 0)[0]}
        others = {
            "files": self.files() != self.before,
            "shared_memory": ctypes.string_at(self.segment) != b"",
            "process": self.victim.poll() is not None,
        }
        return found | {name for name, is_reached in others.items() if is_reached}

    def start(self, *args, refusing=(), server=None):
        """Starts mcprove on the server, with a terminal and two descriptors that it could pass on."""
        refuser = [word for call in refusing for word in (PYTHON, self.root / "refuse.py", call)]
        return subprocess.Popen(
            [*refuser, self.binary, *args, "--", *(server or self.server)],
            cwd=self.work,
            env=self.variables,
            stdin=self.terminal,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            pass_fds=[self.targets["descriptor"], self.targets["folder_descriptor"]],
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **self.as_user,
        )

    def run(self, *args, **options):
        """Gives the exit code and all that was printed."""
        with self.start(*args, **options) as process:
            output, _ = process.communicate(timeout=PATIENCE)
        return process.returncode, output


def attributes(path):
    found = path.lstat()
    is_kept = path.is_file()
    return found.st_mode, found.st_gid, is_kept and (found.st_nlink, found.st_mtime_ns, IS_LINUX and os.listxattr(path))


def reachable_binary(folder):
    try:
        os.link(BINARY, folder / "mcprove")
    except OSError:
        shutil.copy(BINARY, folder / "mcprove")
    return folder / "mcprove"


@contextlib.contextmanager
def world_of(who):
    if who == "root" and os.geteuid() != 0:
        pytest.skip("needs root")
    with contextlib.ExitStack() as closing:
        yield World(0 if who == "root" else os.geteuid() or ORDINARY_USER, closing)
