"""A stand-in for GitHub on loopback: real git, and an API held to GitHub's published description."""

import base64
import json
import os
import secrets
import subprocess
import threading
import traceback
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from support.forges import github_graphql, openapi
from support.forges.forge import ACCOUNTS, Hosted, Post
from support.forges.github_repository import ROLES, Refusal, Repository

API = "/api/v3"


@dataclass
class Fault:
    """What depute's account meets in place of an answer."""

    status: int | None
    """None hangs up."""
    message: str = "Server Error"
    headers: dict = field(default_factory=dict)
    times: float = 1
    operation: str = ""
    """The start of the operation ids that it strikes."""
    after: bool = False
    """Whether the request takes effect first."""


@contextmanager
def serve(answer):
    """An HTTP server that replies with `answer(method, target, headers, body)`: status, headers and body, or None."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            if reply := answer(self.command, self.path, self.headers, self.read_body()):
                status, headers, body = reply
                self.send_response_only(status)
                for name, value in {"Date": self.date_time_string(), **headers, "Content-Length": len(body)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

        def read_body(self):
            if self.headers["Transfer-Encoding"] != "chunked":
                return self.rfile.read(int(self.headers["Content-Length"] or 0))
            body = b""
            while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
                body += chunk
            return body

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class GitHubServer:
    def __init__(self, folder):
        self.folder = folder
        self.tokens = {name: f"ghp_{secrets.token_hex(18)}" for name in ACCOUNTS}
        self.repositories = {}
        self.apps = set()
        """The accounts whose tokens are those of an App."""
        self.uploads = {}
        self.faults = []
        self.requests = []
        """The operation of each request from depute's account."""
        self.mismatches = []
        self.stored, self.storage_requests = {}, []
        self.link_url = None
        self.lock = threading.Lock()

    @contextmanager
    def running(self):
        with serve(self.answer) as self.url, serve(self.answer_from_storage) as self.storage_url:
            self.api_url = self.url + API
            yield self
        assert not self.mismatches, "\n".join(self.mismatches)

    def store(self, log):
        """A link to another server, as GitHub gives for a log. With no log, it leads nowhere."""
        path = f"/{secrets.token_hex()}"
        self.stored[path] = log
        return self.storage_url + path

    def answer_from_storage(self, method, target, headers, body):
        self.storage_requests.append(headers)
        log = self.stored.get(target)
        return (404, {}, b"") if log is None else (200, {}, log if isinstance(log, bytes) else log.encode())

    def answer(self, method, target, headers, body):
        url, me = urlsplit(target), self.identify(headers)
        if url.path in self.uploads:
            return (302, {"Location": self.store(self.uploads[url.path])}, b"") if me else (404, {}, b"")
        if not url.path.startswith("/api/"):
            return self.answer_git(method, url, headers, body, me)
        try:
            with self.lock:
                if url.path == "/api/graphql":
                    return 200, {}, json.dumps(github_graphql.answer(self, me, **json.loads(body))).encode()
                return self.answer_api(method, url, json.loads(body) if body else None, me)
        except Exception as error:
            self.mismatches.append(str(error) if isinstance(error, openapi.Mismatch) else traceback.format_exc())
            return 400, {}, json.dumps({"message": self.mismatches[-1]}).encode()

    def identify(self, headers):
        values = headers.get_all("Authorization", [])
        scheme, _, token = values[0].partition(" ") if len(values) == 1 else ("", "", "")
        token = base64.b64decode(token).decode().partition(":")[2] if scheme == "Basic" else token
        return next((name for name, known in self.tokens.items() if known == token), None)

    def answer_api(self, method, url, body, me):
        operation, in_path = openapi.find(method, url.path.removeprefix(API))
        query = dict(parse_qsl(url.query))
        arguments = operation.check_request({name: unquote(value) for name, value in in_path.items()} | query, body)
        fault = self.next_fault(operation) if me == "depute" else None
        size, page = min(arguments.pop("per_page", 30), 100), arguments.pop("page", 1)
        status, headers = int(min(operation.details["responses"])), {}
        try:
            reply = None if fault and not fault.after else self.perform(operation, me, arguments | (body or {}))
            if fault:
                raise Refusal(fault.status, fault.message, fault.headers)
            if status == 302:
                reply, headers = None, {"Location": reply}
            elif "page" in operation.parameters:
                reply, more = _page(reply, size, page)
                link = f"{self.link_url or self.url}{url.path}?{urlencode(query | {'page': page + 1})}"
                headers = {"Link": f'<{link}>; rel="next"'} if more else {}
        except Refusal as refusal:
            if refusal.status is None:
                return None
            status, headers, reply = refusal.status, refusal.headers, {"message": refusal.message}
        reply = openapi.padded(reply, operation.reply_schema(status))
        operation.check_reply(status, reply)
        return (
            status,
            {"Content-Type": "application/json", **headers},
            json.dumps(reply).encode() if reply is not None else b"",
        )

    def next_fault(self, operation):
        self.requests.append(operation.id)
        fault = next((each for each in self.faults if each.times and operation.id.startswith(each.operation)), None)
        if fault:
            fault.times -= 1
        return fault

    def perform(self, operation, me, arguments):
        if me is None:
            raise Refusal(401, "Bad credentials")
        if operation.id == "users/get-authenticated":
            if me in self.apps:
                raise Refusal(403, "Resource not accessible by integration")
            return {"login": me}
        repository = self.repositories.get(f"{arguments.pop('owner')}/{arguments.pop('repo')}")
        if repository is None:
            raise Refusal(404, "Not Found")
        return getattr(repository, operation.id.replace("/", "_").replace("-", "_"))(me, **arguments)

    def answer_git(self, method, url, headers, body, me):
        if me is None:
            return 401, {"WWW-Authenticate": 'Basic realm="GitHub"'}, b""
        if "git-receive-pack" in url.geturl() and ROLES[me] == "read" and not url.path.startswith(f"/{me}/"):
            return 403, {}, b""
        env = {
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": me,
            "REQUEST_METHOD": method,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": headers["Content-Type"] or "",
            "GIT_PROTOCOL": headers["Git-Protocol"] or "",
            "HTTP_CONTENT_ENCODING": headers["Content-Encoding"] or "",
        }
        with self.lock:
            done = subprocess.run(["git", "http-backend"], input=body, env=os.environ | env, capture_output=True)
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(fields.pop("Status", "200")[:3]), fields, content


def _page(reply, size, page):
    """One page of a list, or of the list in an object, and whether more follow."""
    if isinstance(reply, list):
        return reply[(page - 1) * size : page * size], len(reply) > page * size
    (key,) = (key for key, value in reply.items() if isinstance(value, list))
    items, more = _page(reply[key], size, page)
    return reply | {key: items}, more


class OnGitHub(Hosted):
    kind = "github"
    page_parameter, page_size = "per_page", 100

    def create(self):
        self.state = self.server.repositories[self.repository] = Repository(self.server, self.name)

    def require(self, *names, approvals=0):
        """Let nothing be merged into main without these statuses and approvals."""
        self.state.required.update(names)
        self.state.approvals = approvals

    def review_request(self, event, body, lines):
        comments = [{"path": path, "line": line, "body": text} for path, line, text in lines]
        return {"body": body, "comments": comments} | ({"event": event} if event else {})

    def line_comments(self, number):
        return [Post.of(each) for each in self.read(f"pulls/{number}/comments")]

    def attach(self, number, content):
        self.server.uploads[path := f"/user-attachments/assets/{secrets.token_hex(8)}"] = content
        self.state.issues[number]["body"] += f"\n![It]({self.server.url}{path})"

    def report(self, commit, state, name="ci", log=""):
        """As a job of GitHub Actions."""
        outcome = {"status": "in_progress"} if state == "pending" else {"conclusion": state}
        with self.server.lock:  # The job and its log appear together.
            run = self.state.checks_create("maintainer", commit, name, **outcome)
            self.state.logs[run["id"]] = "".join(
                f"2026-01-01T00:00:00.0000000Z {line}" for line in log.splitlines(True)
            )

    def sub_issues(self, number):
        return sorted(issue["number"] for issue in self.read(f"issues/{number}/sub_issues"))
