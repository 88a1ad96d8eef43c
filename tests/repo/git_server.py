"""A git server on loopback: git's own http-backend, behind a password."""

import base64
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USER, PASSWORD = "ada", "Zq8vLm2pXw7r"


class GitHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Authorization") != f"Basic {base64.b64encode(f'{USER}:{PASSWORD}'.encode()).decode()}":
            return self.answer(401, ['WWW-Authenticate: Basic realm="git"'], b"")
        self.server.on_request()
        path, _, query = self.path.partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": USER,
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        reply = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, content = reply.partition(b"\r\n\r\n")
        headers = head.decode().split("\r\n")
        return self.answer(next((int(h.split()[1]) for h in headers if h.startswith("Status:")), 200), headers, content)

    def do_POST(self):
        self.do_GET()

    def answer(self, status, headers, content):
        self.send_response(status)
        for header in [*headers, f"Content-Length: {len(content)}"]:
            self.send_header(*header.split(": ", 1))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class GitServer(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), GitHandler)
        self.folder, self.on_request = folder, lambda: None
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def url(self, name, credentials=""):
        return f"http://{credentials}127.0.0.1:{self.server_port}/{name}"

    def handle_error(self, *_):
        """A client that is stopped closes its connection early."""

    def close(self):
        self.shutdown()
        self.server_close()
