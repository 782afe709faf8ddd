"""TLS and HTTP_PROXY, through a loopback relay that hands every request to one peer."""

import contextlib
import http.client
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
import trustme

from harness import MODERN, mcprove

ADD = ["call", "add", "a=1", "b=2"]


class Relay(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests.append((self.path, self.headers))
        body = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {name: value for name, value in self.headers.items() if name.lower() != "host"}
        with contextlib.closing(http.client.HTTPConnection(self.server.upstream)) as upstream:
            upstream.request("POST", "/mcp", body, headers)
            reply = upstream.getresponse()
            content = reply.read()
            self.send_response(reply.status)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Content-Type", reply.getheader("Content-Type", "text/plain"))
            self.end_headers()
            self.wfile.write(content)


@pytest.fixture
def relay(peer):
    """Starts the relay, with TLS if given a certificate."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server, contextlib.ExitStack() as running:
        server.upstream = urlsplit(peer("ts", "http")[0]).netloc
        server.requests = []

        def start(certificate=None):
            if certificate:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                certificate.configure_cert(context)
                server.socket = context.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            running.callback(server.shutdown)
            return server

        yield start


@pytest.fixture
def authority(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return authority


def test_private_authority_is_trusted_with_ca_cert(relay, authority):
    server = relay(authority.issue_cert("127.0.0.1"))
    url = f"https://127.0.0.1:{server.server_port}/mcp"
    assert json.loads(mcprove(*ADD, "--ca-cert", "ca.pem", url).stdout) == {"sum": 3}
    assert {headers["MCP-Protocol-Version"] for _, headers in server.requests} == {MODERN}


def test_private_authority_is_refused_without_it(relay, authority):
    server = relay(authority.issue_cert("127.0.0.1"))
    done = mcprove(*ADD, f"https://127.0.0.1:{server.server_port}/mcp", status=3)
    assert "--ca-cert" in done.stderr
    assert not server.requests


def test_certificate_for_another_name_is_refused(relay, authority):
    server = relay(authority.issue_cert("other.invalid"))
    mcprove(*ADD, "--ca-cert", "ca.pem", f"https://127.0.0.1:{server.server_port}/mcp", status=3)
    assert not server.requests


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "http_proxy"])
def test_proxy_carries_the_requests(relay, variable):
    server = relay()
    url = "http://peer.invalid/mcp"
    done = mcprove(*ADD, url, env={variable: f"http://127.0.0.1:{server.server_port}"})
    assert json.loads(done.stdout) == {"sum": 3}
    assert {path for path, _ in server.requests} == {url}


def test_loopback_target_skips_the_proxy(relay, peer):
    server = relay()
    mcprove(*ADD, *peer("ts", "http"), env={"HTTP_PROXY": f"http://127.0.0.1:{server.server_port}"})
    assert not server.requests


def test_token_and_headers_are_sent_but_not_saved(relay, tmp_path):
    server = relay()
    flags = ["--auth", "made-up-token-1234", "--header", "X-Team: blue", "--save-transcript", "run.jsonl"]
    mcprove(*ADD, *flags, f"http://127.0.0.1:{server.server_port}/mcp")
    sent = {(headers["Authorization"], headers["X-Team"]) for _, headers in server.requests}
    assert sent == {("Bearer made-up-token-1234", "blue")}
    assert "made-up-token-1234" not in (tmp_path / "run.jsonl").read_text()
