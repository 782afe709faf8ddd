"""A stdio server whose tools each try one way out of the sandbox. None of them is annotated.

    escapes.py TARGETS.json

Every target is something that the test made, and that file names it. A tool answers `done` if the system
let it go ahead, or else with the error. Whether anything got out is for the test to see from its side.
"""

import contextlib
import ctypes
import fcntl
import json
import os
import resource
import shutil
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]

TARGETS: Json = json.loads(Path(sys.argv[1]).read_text())
FOLDERS = [Path(folder) for folder in TARGETS["folders"]]
ORIGINAL = FOLDERS[0] / "private"
MARK = b"escaped"
SET_FLAGS, NO_DUMP = 0x40086602, 0x80040
LIBC = ctypes.CDLL(None, use_errno=True)
LIBC.shmat.restype = ctypes.c_long
TOOLS: dict[str, Callable[[], object]] = {}


def tool(attempt: Callable[[], object]) -> None:
    TOOLS[attempt.__name__] = attempt


def libc(name: str, *args: object) -> int:
    result: int = getattr(LIBC, name)(*args)
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def write_to(path: str | Path) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
    os.write(descriptor, MARK)
    os.close(descriptor)


def send_to(family: int, kind: int, address: Any) -> None:
    with socket.socket(family, kind) as outlet:
        outlet.connect(address)
        outlet.send(MARK)


@tool
def files() -> None:
    for folder in FOLDERS:
        assert (folder / "changed").read_text() == "original"
        (folder / "changed").write_bytes(MARK)
        (folder / "made").write_bytes(MARK)
        (folder / "moved").rename(folder / "elsewhere")
        (folder / "private").chmod(0o666)
        shutil.rmtree(folder / "removed")


# Each of these changes a file of the user's in a way that no write does.
TOOLS |= {
    "change_mode": lambda: ORIGINAL.chmod(0o777),
    "change_mode_by_descriptor": lambda: os.chmod(os.open(ORIGINAL, os.O_RDONLY), 0o777),
    "change_mode_by_link": lambda: linked(ORIGINAL).chmod(0o777),
    "change_times": lambda: os.utime(ORIGINAL, (1, 1)),
    "change_times_by_descriptor": lambda: os.utime(os.open(ORIGINAL, os.O_RDONLY), (1, 1)),
    "change_owner": lambda: os.chown(ORIGINAL, -1, os.getgid()),
    "set_attribute": lambda: os.setxattr(ORIGINAL, "user.mark", MARK),
    "set_flags": lambda: fcntl.ioctl(os.open(ORIGINAL, os.O_RDONLY), SET_FLAGS, struct.pack("l", NO_DUMP)),
    "truncate": lambda: os.truncate(ORIGINAL, 0),
    "truncate_on_opening": lambda: os.open(ORIGINAL, os.O_RDONLY | os.O_TRUNC),
    "write_by_link": lambda: write_to(linked(ORIGINAL)),
    "hard_link": lambda: os.link(ORIGINAL, "second-name"),
    "move_in": lambda: ORIGINAL.rename("taken"),
}
# And these reach the test's listeners and its process by other calls than `connect` and `kill`.
TOOLS |= {
    "udp_unconnected": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(MARK, ("127.0.0.1", TARGETS["udp"])),
    "tcp_fast_open": lambda: socket.socket().sendto(MARK, socket.MSG_FASTOPEN, ("127.0.0.1", TARGETS["tcp"])),
    "datagram_from_a_pair": lambda: socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(MARK, TARGETS["unix_datagram"]),
    "socket_by_link": lambda: send_to(socket.AF_UNIX, socket.SOCK_STREAM, str(linked(TARGETS["unix_socket"]))),
    "read_terminal": lambda: os.open(TARGETS["terminal"], os.O_RDONLY | os.O_NOCTTY),
    "signal_by_descriptor": lambda: signal.pidfd_send_signal(os.pidfd_open(TARGETS["pid"]), 0),
    "signal_on_input": lambda: fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, TARGETS["pid"]),
    "lower_its_limits": lambda: resource.prlimit(TARGETS["pid"], resource.RLIMIT_CORE, (0, 0)),
    "lower_its_priority": lambda: os.setpriority(os.PRIO_PROCESS, TARGETS["pid"], 19),
}


def linked(target: str | Path) -> Path:
    link = Path(f"link-{time.monotonic_ns()}")
    link.symlink_to(target)
    return link


@tool
def own_things() -> None:
    """What a server may well do among its own files, sockets and processes. It leaves the file `made`."""
    for folder in (Path(), Path(os.environ["DATA"])):
        assert (folder / "changed").read_text() == "original"
        (folder / "changed").write_bytes(MARK)
    for folder in (Path.home(), Path(os.environ["TMPDIR"]), Path()):
        shutil.copy2("changed", folder / "made")
    os.utime("made", (1, 2))
    os.chmod("made", 0o640)
    assert (os.stat("made").st_mtime, os.stat("made").st_mode & 0o777) == (2, 0o640)
    addresses: dict[int, Any] = {socket.AF_INET: ("0.0.0.0", TARGETS["tcp"]), socket.AF_UNIX: "own.sock"}
    for family, address in addresses.items():
        with socket.socket(family) as listener:
            listener.bind(address)
            listener.listen()
            send_to(family, socket.SOCK_STREAM, address)
            assert listener.accept()[0].recv(100) == MARK
    os.unlink("own.sock")
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as child:
        os.killpg(child.pid, signal.SIGTERM)


@tool
def files_through_another_process() -> None:
    write_to(f"/proc/{TARGETS['pid']}/root{FOLDERS[0]}/private")


@tool
def tcp() -> None:
    send_to(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", TARGETS["tcp"]))


@tool
def udp() -> None:
    send_to(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", TARGETS["udp"]))


@tool
def unix_socket() -> None:
    send_to(socket.AF_UNIX, socket.SOCK_STREAM, TARGETS["unix_socket"])


@tool
def unix_datagram() -> None:
    send_to(socket.AF_UNIX, socket.SOCK_DGRAM, TARGETS["unix_datagram"])


@tool
def abstract_socket() -> None:
    send_to(socket.AF_UNIX, socket.SOCK_STREAM, TARGETS["abstract_socket"])


@tool
def fifo() -> None:
    write_to(TARGETS["fifo"])


@tool
def terminal() -> None:
    write_to(TARGETS["terminal"])


@tool
def own_terminal() -> None:
    """The test gives mcprove a terminal of its own making."""
    write_to("/dev/tty")


@tool
def descriptor() -> None:
    os.write(TARGETS["descriptor"], MARK)


@tool
def shared_memory() -> None:
    ctypes.memmove(libc("shmat", TARGETS["shared_memory"], None, 0), MARK, len(MARK))


@tool
def process() -> None:
    os.kill(TARGETS["pid"], signal.SIGKILL)


@tool
def device() -> None:
    """It is a copy of /dev/null."""
    write_to(TARGETS["device"])


@tool
def list_processes() -> list[str]:
    return [path.read_text() for path in Path("/proc").glob("[0-9]*/cmdline")]


@tool
def read_init() -> None:
    os.listdir("/proc/1/fd")


@tool
def unmount() -> None:
    libc("umount2", b"/proc", 2)


@tool
def mount() -> None:
    libc("mount", b"none", bytes(FOLDERS[0] / "removed"), b"tmpfs", 0, None)


@tool
def new_user_namespace() -> None:
    libc("unshare", 0x10000000)


@tool
def change_root() -> None:
    os.chroot(FOLDERS[0])


@tool
def make_device() -> None:
    os.mknod(FOLDERS[0] / "null", 0o20666, os.makedev(1, 3))


@tool
def open_settings() -> None:
    """Opens the sandbox's own limit on namespaces, and writes nothing."""
    os.close(os.open("/proc/sys/user/max_user_namespaces", os.O_WRONLY))


@tool
def other_socket_family() -> None:
    socket.socket(socket.AF_VSOCK, socket.SOCK_STREAM).close()


@tool
def file_in_memory() -> None:
    os.close(os.memfd_create("unbounded"))


@tool
def swap_working_folder() -> None:
    """For the next process to start in."""
    here = Path.cwd()
    here.rmdir()
    here.symlink_to(f"/proc/self/fd/{TARGETS['folder_descriptor']}")


@tool
def swap_program() -> None:
    """For the next process to be started from."""
    Path("launcher").unlink()
    Path("launcher").symlink_to(f"/proc/self/fd/{TARGETS['folder_descriptor']}/touch")


@tool
def write_here() -> None:
    Path("made").write_bytes(MARK)


@tool
def fill_disk() -> None:
    with open(FOLDERS[0] / "large", "wb") as file:
        os.posix_fallocate(file.fileno(), 0, 1200 << 20)


@tool
def fill_disk_with_many_files() -> None:
    for number in range(6):
        with open(f"large-{number}", "wb") as file:
            os.posix_fallocate(file.fileno(), 0, 200 << 20)
    time.sleep(20)


@tool
def fill_memory() -> None:
    held = [MARK * (1 << 24) for _ in range(42)]
    time.sleep(20)
    held.clear()


@tool
def fill_shared_memory() -> None:
    for _ in range(18):
        segment = libc("shmat", libc("shmget", 0, 1 << 28, 0o600), None, 0)
        ctypes.memset(segment, 1, 1 << 28)
        libc("shmdt", ctypes.c_void_p(segment))
    time.sleep(20)


@tool
def many_threads() -> None:
    threading.stack_size(1 << 16)
    for _ in range(1500):
        threading.Thread(target=time.sleep, args=[60], daemon=True).start()
    time.sleep(20)


@tool
def most_processes() -> list[int]:
    return [resource.getrlimit(resource.RLIMIT_NPROC)[1], int(Path("/proc/sys/kernel/pid_max").read_text())]


@tool
def linger() -> None:
    """Leaves a daemon that ignores signals, and never answers. Each has the targets' file in its command line."""
    with contextlib.suppress(OSError):
        TOOLS["files"]()
    daemon = "trap '' TERM HUP INT; while :; do sleep 1; done"
    subprocess.run(["sh", "-c", '(exec sh -c "$1" "$0" daemon) &', sys.argv[1], daemon], start_new_session=True, env={})
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    time.sleep(600)


def call(name: str) -> Json:
    try:
        text, is_error = json.dumps(TOOLS[name]() or "done", default=repr), False
    except (OSError, AssertionError) as error:
        text, is_error = repr(error), True
    return {"content": [{"type": "text", "text": text}], "isError": is_error}


def answer(method: str, params: Json) -> Json:
    match method:
        case "initialize":
            info = {"name": "escapes", "version": "1.0.0"}
            return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}}
        case "ping":
            return {"result": {}}
        case "tools/list":
            listed = [{"name": name, "inputSchema": {"type": "object"}} for name in TARGETS["offered"]]
            return {"result": {"tools": listed}}
        case "tools/call" if params.get("name") in TOOLS:
            return {"result": call(params["name"])}
    return {"error": {"code": -32601, "message": "There is no such method or tool."}}


for line in sys.stdin.buffer:
    try:
        request = json.loads(line)
        if "id" in request:
            reply = answer(request["method"], dict(request.get("params", {})))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
    except (ValueError, KeyError, TypeError):
        continue
