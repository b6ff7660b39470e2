"""As much of the Hub's API as its client needs to push and to download, on loopback."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "a" * 40


class StandInHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.private, self.files, self.commits = {}, {}, []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        hub, path = self.server, urlsplit(self.path).path
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if path == "/api/repos/create":
            request = json.loads(body)
            repo = f"{request.get('organization') or 'me'}/{request['name']}"
            status = 409 if repo in hub.private else 200
            hub.private.setdefault(repo, bool(request.get("private")) or request.get("visibility") == "private")
            self.reply({"url": f"{hub.url}/{repo}"}, status)
        elif "/preupload/" in path:
            files = json.loads(body)["files"]
            self.reply({"files": [{"path": f["path"], "uploadMode": "regular", "shouldIgnore": False} for f in files]})
        elif match := re.match("/api/models/(.+)/commit/", path):
            files = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
            hub.files.setdefault(match[1], {}).update({f["path"]: base64.b64decode(f["content"]) for f in files})
            hub.commits.append(match[1])
            self.reply({"commitUrl": f"{hub.url}/{match[1]}/commit/{COMMIT}", "commitOid": COMMIT})
        else:
            self.reply({})

    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        if match := re.match("/([^/]+/[^/]+)/resolve/[^/]+/(.+)", path):
            content = hub.files.get(match[1], {}).get(match[2])
            self.reply(content or b"", 404 if content is None else 200)
        elif (match := re.match("/api/models/([^/]+/[^/]+)(/tree/[^/]+(/.+)?)?", path)) and not match[3]:
            files = hub.files.get(match[1], {})
            tree = [{"type": "file", "path": name, "size": len(data), "oid": COMMIT} for name, data in files.items()]
            info = {"id": match[1], "sha": COMMIT, "private": hub.private.get(match[1])}
            self.reply(tree if match[2] else {**info, "siblings": [{"rfilename": name} for name in files]})
        else:
            self.reply(b"", 404)

    do_HEAD = do_GET

    def reply(self, content, status=200):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        if status == 404:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *args):
        pass
