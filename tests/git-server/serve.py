"""Serves the repositories under `git/` on loopback, with Git's own programs, over HTTPS and SSH.

It runs in a folder with `tls.crt`, `tls.key`, the host key `host` and the user's key `user.pub`, and prints its two ports.
Over HTTPS, what is under `private/` needs `tester:open-sesame`, and what is under `moved/` is redirected to `other/`.
Each pack that it is asked for adds a line to `fetches`.
"""

import asyncio
import base64
import gzip
import os
import shlex
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import asyncssh

LOGIN = "Basic " + base64.b64encode(b"tester:open-sesame").decode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if path.startswith("/moved/"):
            return self.answer(302, [f"Location: {self.path.replace('moved', 'other')}"])
        if path.startswith("/private/") and self.headers["Authorization"] != LOGIN:
            return self.answer(401, ['WWW-Authenticate: Basic realm="test"'])
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers["Content-Encoding"] == "gzip":
            request = gzip.decompress(request)
        if b"command=fetch" in request:
            with open("fetches", "a") as log:
                print(path, file=log)
        variables = {
            "GIT_PROJECT_ROOT": os.path.abspath("git"),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "PATH_INFO": path,
            "QUERY_STRING": query,
        }
        printed = subprocess.check_output(["git", "http-backend"], input=request, env=os.environ | variables)
        head, _, body = printed.partition(b"\r\n\r\n")
        self.answer(404 if b"Status: 404" in head else 200, head.decode().splitlines(), body)

    do_POST = do_GET

    def answer(self, status: int, headers: list[str], body: bytes = b"") -> None:
        self.send_response(status)
        for header in [*headers, f"Content-Length: {len(body)}"]:
            self.send_header(*header.split(": ", 1))
        self.end_headers()
        self.wfile.write(body)


async def upload_pack(session: asyncssh.SSHServerProcess[bytes]) -> None:
    _, path = shlex.split(session.command or "")
    pipe = asyncio.subprocess.PIPE
    git = await asyncio.create_subprocess_exec("git", "upload-pack", f"git/{path}", stdin=pipe, stdout=pipe)
    await session.redirect(stdin=git.stdin, stdout=git.stdout, send_eof=False)
    status = await git.wait()
    await session.stdout.drain()
    session.exit(status)


async def main() -> None:
    https, tls = ThreadingHTTPServer(("127.0.0.1", 0), Handler), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("tls.crt", "tls.key")
    https.socket = tls.wrap_socket(https.socket, server_side=True)
    threading.Thread(target=https.serve_forever, daemon=True).start()
    ssh = await asyncssh.listen(
        "127.0.0.1",
        server_host_keys=["host"],
        authorized_client_keys="user.pub",
        process_factory=upload_pack,
        encoding=None,
        port=0,
    )
    print(https.server_port, ssh.get_port(), flush=True)
    await ssh.wait_closed()


asyncio.run(main())
