#!/bin/sh
# Carries one connection between its own pipes and port $1 of a container, with whatever program the image has.
port=$1
has() { command -v "$1" >/dev/null; }
if has node; then
  NODE_OPTIONS='' exec node -e '
const socket = require("net").connect({host: "localhost", port: process.argv[1], autoSelectFamily: true, noDelay: true});
process.stdin.pipe(socket).pipe(process.stdout);
socket.on("close", failed => process.stdout.write("", () => process.exit(+failed))).on("error", () => {});' "$port"
elif has python3; then
  exec python3 -I -c '
import os, select, socket, sys
inside = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
inside.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
while True:
    source = select.select([0, inside.fileno()], [], [])[0][0]
    data = os.read(source, 65536)
    if not data:
        break
    if source == 0:
        inside.sendall(data)
    else:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()' "$port"
elif has bash; then
  exec bash -c 'exec 3<>"/dev/tcp/127.0.0.1/$0" || exit; cat <&0 >&3 & cat <&3 & wait -n; kill $(jobs -p); exit 0' "$port"
fi
exec nc 127.0.0.1 "$port"
