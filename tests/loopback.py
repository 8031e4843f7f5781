"""HTTP servers on the loopback interface, including a mock of the Hub API that the real client can talk to."""

import base64
import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

WRITE_TOKEN = "write-token"
INVALID_LICENSE_LINE = "license: invalid"
# The status code, the message and the headers with which the mock rejects each commit to these repositories.
COMMIT_ERRORS = {
    "me/full": (403, "Private repository storage limit reached, please upgrade your plan.", {}),
    "me/rate-limited": (429, "You have exceeded the rate limit for repository commits.", {"Retry-After": 1800}),
}
_REPO_PATH_PATTERN = re.compile(r"(?:/api/models)?/([^/]+/[^/]+)(?:/(revision|tree|resolve)/([^/]+)/?(.*))?")


@contextmanager
def run_http_server(handler_class):
    """Yield a server on a free port. It has its `url`, and the state that `Hub` documents."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler_class)
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.repos = {}
    server.lfs_objects = {}
    server.requests = []
    server.commits_to_drop = 0
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


def get_hub_environment(server, home_directory):
    """Return the variables that point huggingface_hub at `server`. It reads them on import, so use a subprocess."""
    return {
        "HF_ENDPOINT": server.url,
        "HF_HOME": str(home_directory),
        "HF_HUB_CACHE": str(home_directory / "hub"),
        "HF_TOKEN": WRITE_TOKEN,
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_DISABLE_XET": "1",
        "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }


def run_python_with_hub(server, working_directory, *arguments, **environment_overrides):
    """Run Python against `server`, with `working_directory / "home"` as HF_HOME, and return the completed process."""
    environment = os.environ | get_hub_environment(server, working_directory / "home") | environment_overrides
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.run(
        command, cwd=working_directory, env=environment, capture_output=True, text=True, timeout=900
    )
    assert process.returncode == 0, process.stderr
    return process


class Hub(BaseHTTPRequestHandler):
    """A mock of the Hub API, with its state on the server.

    - `repos` maps a repository id to `private`, `commits` (file contents by commit hash and path) and `messages`.
    - `lfs_objects` maps an object id to its content.
    - `requests` lists the requested paths.
    - `commits_to_drop` is the number of commit requests for which to close the connection without a response.
    """

    def log_message(self, *args):
        pass

    def do_PUT(self):
        path, body = self._read_request()
        object_id = path.rpartition("/")[2]
        self.server.lfs_objects[object_id] = body
        self._respond({})

    def do_POST(self):
        path, body = self._read_request()
        if not self._is_authorized():
            self._respond({"error": "This token has no write access."}, 403)
        elif path == "/api/repos/create":
            self._create_repo(json.loads(body))
        elif path == "/api/validate-yaml":
            self._validate_card(json.loads(body))
        elif "/preupload/" in path:
            self._select_upload_modes(json.loads(body))
        elif path.endswith("/objects/batch"):
            self._assign_upload_urls(json.loads(body))
        elif "/commit/" in path:
            repo_id = "/".join(path.split("/")[3:5])
            self._create_commit(repo_id, body)
        else:
            self._respond({})

    def do_GET(self):
        path, _ = self._read_request()
        path_match = _REPO_PATH_PATTERN.fullmatch(path)
        repo_id, action, revision, filename = path_match.groups() if path_match else [None] * 4
        repo = self.server.repos.get(repo_id, {})
        commits = repo.get("commits")
        if not commits:
            self._respond({"error": "No such repository."}, 404, {"X-Error-Code": "RepoNotFound"})
        elif repo["private"] and not self._is_authorized():
            self._respond({"error": "Invalid username or password."}, 401, {"X-Error-Code": "RepoNotFound"})
        elif revision not in (None, "main", *commits):
            self._respond({"error": "Invalid rev id."}, 404, {"X-Error-Code": "RevisionNotFound"})
        else:
            commit_hash = revision if revision in commits else list(commits)[-1]
            self._serve_commit(repo_id, commit_hash, action, filename)

    do_HEAD = do_GET

    def _read_request(self):
        path = unquote(urlparse(self.path).path)
        self.server.requests.append(path)
        content_length = int(self.headers.get("Content-Length", 0))
        return path, self.rfile.read(content_length)

    def _is_authorized(self):
        return self.headers.get("Authorization") == f"Bearer {WRITE_TOKEN}"

    def _respond(self, body, status_code=200, headers=None):
        if not isinstance(body, bytes):
            body = json.dumps(body).encode()
        self.send_response(status_code)
        self.send_header("Content-Length", str(len(body)))
        for name, value in (headers or {}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def _create_repo(self, request):
        namespace = request.get("organization") or "me"
        repo_id = f"{namespace}/{request['name']}"
        is_private = request.get("private") or request.get("visibility") == "private"
        self.server.repos.setdefault(repo_id, {"private": is_private, "commits": {}})
        prefix = "datasets/" if request.get("type") == "dataset" else ""
        self._respond({"url": f"{self.server.url}/{prefix}{repo_id}"})

    def _validate_card(self, request):
        if INVALID_LICENSE_LINE in request["content"]:
            self._respond({"errors": [{"message": '"license" must be one of [mit, other]'}]}, 400)
        else:
            self._respond({"errors": []})

    def _select_upload_modes(self, request):
        files = []
        for file in request["files"]:
            upload_mode = "lfs" if file["path"].endswith((".safetensors", ".parquet")) else "regular"
            files.append({"path": file["path"], "uploadMode": upload_mode, "shouldIgnore": False})
        self._respond({"files": files})

    def _assign_upload_urls(self, request):
        for lfs_object in request["objects"]:
            lfs_object["actions"] = {"upload": {"href": f"{self.server.url}/lfs/{lfs_object['oid']}"}}
        self._respond({"objects": request["objects"]})

    def _create_commit(self, repo_id, body):
        if repo_id in COMMIT_ERRORS:
            status_code, message, headers = COMMIT_ERRORS[repo_id]
            self._respond({"error": message}, status_code, {"X-Error-Message": message, **headers})
            return
        if self.server.commits_to_drop:
            self.server.commits_to_drop -= 1
            self.close_connection = True
            return
        repo = self.server.repos[repo_id]
        commits = repo["commits"]
        files = dict(list(commits.values())[-1]) if commits else {}
        for operation in map(json.loads, body.splitlines()):
            value = operation["value"]
            if operation["key"] == "header":
                repo.setdefault("messages", []).append(value["summary"])
            elif operation["key"] == "lfsFile":
                files[value["path"]] = self.server.lfs_objects[value["oid"]]
            else:
                files[value["path"]] = base64.b64decode(value["content"])
        commit_hash = hashlib.sha1(body + bytes(len(commits))).hexdigest()
        commits[commit_hash] = files
        self._respond({"commitUrl": f"{self.server.url}/{repo_id}/commit/{commit_hash}", "commitOid": commit_hash})

    def _serve_commit(self, repo_id, commit_hash, action, filename):
        files = self.server.repos[repo_id]["commits"][commit_hash]
        commit_header = {"X-Repo-Commit": commit_hash}
        if filename and filename not in files:
            self._respond({"error": "No such file."}, 404, {"X-Error-Code": "EntryNotFound", **commit_header})
        elif action == "resolve":
            content = files[filename]
            self._respond(content, headers={"ETag": f'"{hashlib.sha1(content).hexdigest()}"', **commit_header})
        elif action == "tree":
            entries = [
                {"type": "file", "path": path, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
                for path, content in files.items()
            ]
            self._respond(entries)
        else:
            self._respond({"id": repo_id, "sha": commit_hash, "siblings": [{"rfilename": path} for path in files]})
