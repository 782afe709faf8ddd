"""Runs a command on a kernel that seems to refuse one system call.

    refuse.py CALL[:ARGUMENT=VALUE] COMMAND...

With ARGUMENT, counted from 0, the call is refused only where that argument has that value. With `!` before
CALL, it is not made and seems to work.
"""

import ctypes
import errno
import os
import platform
import struct
import sys

# On x86-64 and on Arm64.
NUMBERS = {
    "unshare": (272, 97),
    "setns": (308, 268),
    "mount": (165, 40),
    "umount2": (166, 39),
    "pivot_root": (155, 41),
    "mount_setattr": (442, 442),
    "ioctl": (16, 29),
    "setsid": (112, 157),
    "prctl": (157, 167),
    "prlimit64": (302, 261),
    "seccomp": (317, 277),
    "close_range": (436, 436),
    "openat2": (437, 437),
    "sendmsg": (46, 211),
    "capset": (126, 91),
    "landlock_create_ruleset": (444, 444),
    "landlock_restrict_self": (446, 446),
}
LOAD, SKIP_UNLESS_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, FAIL = 0x7FFF0000, 0x50000 | (0 if sys.argv[1].startswith("!") else errno.EPERM)
SET_NO_NEW_PRIVS, SET_SECCOMP, FILTER = 38, 22, 2

name, _, condition = sys.argv[1].removeprefix("!").partition(":")
checks = [(0, NUMBERS[name][platform.machine() == "aarch64"])]
if condition:
    argument, value = condition.split("=")
    checks.append((16 + 8 * int(argument), int(value, 0)))
steps = []
for offset, wanted in checks:
    steps += [(LOAD, 0, 0, offset), (SKIP_UNLESS_EQUAL, 1, 0, wanted), (RETURN, 0, 0, ALLOW)]
steps.append((RETURN, 0, 0, FAIL))
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
program = struct.pack("HP", len(steps), ctypes.addressof(code))
libc, zero = ctypes.CDLL(None), ctypes.c_ulong(0)
if libc.prctl(SET_NO_NEW_PRIVS, ctypes.c_ulong(1), zero, zero, zero) or libc.prctl(SET_SECCOMP, FILTER, program):
    sys.exit("the filter was not installed")
os.execv(sys.argv[2], sys.argv[2:])
