import signal
import socket
import time
from urllib.parse import urlsplit

import httpx2
import psutil
import pytest

from depute.web import auth, server
from depute.web.forms import MOST_BYTES
from depute.workspace.location import locate

from support.servers.dashboard import Dashboard

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def test_the_token_buys_a_cookie_and_a_path_and_neither_is_enough_alone(dashboard):
    base = urlsplit(dashboard.home).path.rstrip("/")
    cookie, *attributes = dashboard.entry.headers["set-cookie"].split("; ")
    assert set(attributes) == {"HttpOnly", f"Path={base}", "SameSite=strict"}
    assert dashboard.url.partition("=")[2] not in dashboard.home + cookie + dashboard.get().text

    with httpx2.Client() as stranger:
        refused = [
            stranger.get(dashboard.home),
            stranger.get(dashboard.home, headers={"Cookie": "depute=wrong"}),
            stranger.get(dashboard.origin, headers={"Cookie": cookie}),
            stranger.get(f"{dashboard.origin}/runs/WORK-01", headers={"Cookie": cookie}),
            *(stranger.get(f"{dashboard.origin}/?{query}") for query in ("token=", "token=é", "code=", "code=x")),
        ]
        assert {response.status_code for response in refused} == {403}
        missing = [stranger.get(f"{dashboard.origin}/static/{name}") for name in ("none", "%2e%2e/keys.py", "")]
        assert {response.status_code for response in missing} == {404}
        assert not any(base in response.text for response in [*refused, *missing])
        planted = f"depute=planted; {cookie}; depute=planted"
        assert stranger.get(dashboard.home, headers={"Cookie": planted}).status_code == 200


def test_a_foreign_host_or_origin_is_refused_even_with_every_secret(dashboard):
    port = urlsplit(dashboard.origin).port
    for host in ("example.invalid", f"example.invalid:{port}", f"127.0.0.1:{port + 1}", "127.0.0.1"):
        assert dashboard.get(headers={"Host": host}).status_code == 403
        assert dashboard.client.get(dashboard.url, headers={"Host": host}).status_code == 403
    fields = dashboard.hidden_fields() | {"do": "start"}
    for origin in ("null", "http://example.invalid", f"http://127.0.0.1:{port + 1}", f"https://127.0.0.1:{port}"):
        assert dashboard.get(headers={"Origin": origin}).status_code == 403
        assert dashboard.client.post(dashboard.home, data=fields, headers={"Origin": origin}).status_code == 403
    assert dashboard.client.post(dashboard.home, data=fields).status_code == 403
    assert dashboard.post(do="start", key="wrong").status_code == 403
    assert dashboard.post(do="start", key="").status_code == 403
    assert dashboard.post(do="start").status_code == 422

    for response in (dashboard.get(), dashboard.get("none"), dashboard.get(headers={"Host": "x"}), dashboard.entry):
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        assert response.headers["x-content-type-options"] == "nosniff"
        assert response.headers["referrer-policy"] == "same-origin"
        assert response.headers["cache-control"] == "no-store"


def test_a_body_that_no_form_would_send_is_refused(dashboard):
    def post(content, headers=FORM):
        return dashboard.client.post(dashboard.home, content=content, headers=headers | {"Origin": dashboard.origin})

    assert post(b"{}", {"Content-Type": "application/json"}).status_code == 415
    assert post(iter([b"words=", b"x" * MOST_BYTES])).status_code == 413
    assert {post(body).status_code for body in (b"words=%ff", b"\xff", b"words=%00", b"a=1&" * 100)} == {400}
    assert dashboard.post(do="delete").status_code == 400


def test_the_browser_is_opened_with_a_code_that_works_once_and_briefly(project, monkeypatch):
    opened = []
    monkeypatch.setenv("BROWSER", "true")
    monkeypatch.setattr(server.webbrowser, "open", opened.append)
    dashboard = server.Dashboard(locate(project.root))
    dashboard.open_browser()
    while not opened:
        time.sleep(0.01)
    assert "/?code=" in opened[0] and dashboard.url.partition("=")[2] not in opened[0]

    secrets = auth.Keys("127.0.0.1", 1)
    code = secrets.new_code()
    assert [secrets.redeem(each) for each in ("", code, code)] == [False, True, False]
    monkeypatch.setattr(auth, "CODE_SECONDS", 0)
    assert not secrets.redeem(secrets.new_code())


def test_it_listens_on_loopback_alone_works_outside_a_repository_and_ends_at_ctrl_c(project):
    project.cwd = project.scratch / "plain"
    project.cwd.mkdir()
    dashboard = Dashboard(project)
    port = urlsplit(dashboard.origin).port
    assert {each.laddr.ip for each in psutil.Process(dashboard.process.pid).net_connections()} == {"127.0.0.1"}
    assert "Nothing has been run here" in dashboard.get().text
    assert "is not in a git repository" in dashboard.post(do="start", words="Do it.").text
    assert "Leave out --port" in project.depute("ui", "--port", str(port), expect=2).stderr

    with socket.create_connection(("127.0.0.1", port)) as unfinished:
        unfinished.sendall(b"GET / HTTP/1.1\r\n")
        dashboard.process.signal(signal.SIGINT)
        assert dashboard.process.wait(5) == 0

    assert list(project.cwd.iterdir()) == []
    with pytest.raises(httpx2.TransportError):
        dashboard.get()
