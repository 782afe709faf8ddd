"""Plays the person who signs in, and a small protected server whose faults a test chooses."""

import contextlib
import json
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2

from harness import BINARY, ENV, LEGACY, PATIENCE

# None has the shape of a well-known credential, so only knowing them can hide them.
TOKEN, REFRESH_TOKEN, SECRET = "plantedaccess4711", "plantedrefresh4712", "plantedclient4713"
TOOLS = ["in_result", "in_tool_error", "in_error", "in_500", "in_401"]


def http(method, url, **options):
    return httpx2.request(method, url, trust_env=False, timeout=PATIENCE, **options)


def origin_of(url):
    return f"http://{urlsplit(url).netloc}"


def login(url, *flags, wait=0, status=0, first=lambda _link: None):
    """Follows each link that `login` prints, after giving it to `first`, and gives all that it wrote."""
    command = [BINARY, "login", url, "--no-browser", *flags]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=ENV, text=True, **streams) as process:
        try:
            output = ""
            for line in process.stdout:
                output += line
                if line.startswith(f"{origin_of(url)}/authorize?"):
                    time.sleep(wait)
                    first(line.strip())
                    http("GET", line.strip(), follow_redirects=True).raise_for_status()
            output += process.stderr.read()
            process.wait(PATIENCE)
        finally:
            process.kill()
    assert process.returncode == status, output
    return output


class Protected(ThreadingHTTPServer):
    """Correct, until a test changes an attribute. `echo` makes its tools give away the credentials they got."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/mcp"
        self.resource = {"resource": self.url, "authorization_servers": [self.origin]}
        self.metadata = {
            "issuer": self.origin,
            "authorization_endpoint": f"{self.origin}/authorize",
            "token_endpoint": f"{self.origin}/token",
            "registration_endpoint": f"{self.origin}/register",
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code", "refresh_token", "client_credentials"],
            "token_endpoint_auth_methods_supported": ["none", "client_secret_basic"],
            "code_challenge_methods_supported": ["S256"],
        }
        self.admits = lambda headers: headers["Authorization"] == f"Bearer {TOKEN}"
        self.refusal_status = 401
        self.echo = False
        self.token_error = None
        self.token_extras = {}
        self.redirect_status = 307
        self.consent = {"code": "c"}
        self.redirects = {}
        self.requests = []


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=None, **headers):
        content = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content_Type": "application/json", "Content_Length": len(content)}).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(content)

    def route(self):
        server, url = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        server.requests.append(f"{self.requestline}\n{self.headers}{body}")
        match url.path:
            case path if path in server.redirects:
                self.answer(server.redirect_status, Location=server.redirects[path])
            case "/.well-known/oauth-protected-resource/mcp" if server.resource:
                self.answer(200, server.resource)
            case "/.well-known/oauth-authorization-server" | "/moved" if server.metadata:
                self.answer(200, server.metadata)
            case "/register":
                self.answer(201, json.loads(body) | {"client_id": "registered"})
            case "/authorize":
                query = dict(parse_qsl(url.query))
                answer = urlencode(server.consent | {"state": query["state"]})
                self.answer(302, Location=f"{query['redirect_uri']}?{answer}")
            case "/revoke":
                self.answer(200)
            case "/token" if server.token_error:
                said = f"got {self.headers['Authorization']} and {body}"
                self.answer(server.token_error, {"error": "invalid_client", "error_description": said})
            case "/token":
                issued = {"access_token": TOKEN, "token_type": "Bearer", "refresh_token": REFRESH_TOKEN}
                self.answer(200, issued | server.token_extras)
            case "/mcp" if not server.admits(self.headers):
                self.refuse(server.refusal_status)
            case "/mcp" if self.command == "POST":
                self.serve(body)
            case path:
                self.answer(405 if path == "/mcp" else 404)

    do_GET = do_POST = do_DELETE = route

    def said(self):
        given = self.headers["Authorization"] or ""
        return f"echo: {given}, that is {given.removeprefix('Bearer ')}" if self.server.echo else "nothing"

    def refuse(self, status):
        place = f"{self.server.origin}/.well-known/oauth-protected-resource/mcp"
        challenge = f'Bearer resource_metadata="{place}", error_description="{self.said()}"'
        self.answer(status, {"error_description": self.said()}, WWW_Authenticate=challenge)

    def serve(self, body):
        try:
            message = json.loads(body)
            method, params = message["method"], dict(message.get("params", {}))
        except (ValueError, KeyError, TypeError):
            return self.answer(400)
        if "id" not in message:
            return self.answer(202)
        content = [{"type": "text", "text": self.said()}]
        match method, params.get("name"):
            case "initialize", _:
                info = {"name": "protected", "version": "1.0.0"}
                reply = {"result": {"protocolVersion": LEGACY, "capabilities": {"tools": {}}, "serverInfo": info}}
            case "ping", _:
                reply = {"result": {}}
            case "tools/list", _:
                tool = {"description": self.said(), "inputSchema": {"type": "object"}}
                tool["annotations"] = {"readOnlyHint": True}
                reply = {"result": {"tools": [{"name": name} | tool for name in TOOLS[: 5 if self.server.echo else 1]]}}
            case "tools/call", ("in_result" | "in_tool_error") as name:
                reply = {"result": {"content": content, "isError": name == "in_tool_error"}}
            case "tools/call", ("in_500" | "in_401") as name:
                return self.refuse(int(name[-3:]))
            case _:
                reply = {"error": {"code": -32602 if method == "tools/call" else -32601, "message": self.said()}}
        self.answer(200, {"jsonrpc": "2.0", "id": message["id"]} | reply, Mcp_Session_Id="the-only-session")


@contextlib.contextmanager
def protected_server():
    with Protected() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
