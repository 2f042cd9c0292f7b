"""An expired ChatGPT login for Codex, and a server on loopback that renews it once, as the real one does."""

import base64
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


def token(expires):
    account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "dummy"}
    claims = json.dumps({"exp": expires, "https://api.openai.com/auth": account})
    return f"e30.{base64.urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.dummy"


@contextmanager
def served(home, model_url):
    login = SimpleNamespace(token=token(int(time.time()) + 86400), losers=0)
    won, contested = threading.Lock(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            if self.path != "/token":
                return self.send_error(404)
            if won.acquire(blocking=False):
                contested.wait(30)  # The winner gets its token only once another program has lost.
                time.sleep(0.5)
                status, body = 200, {"access_token": login.token, "id_token": login.token, "refresh_token": "new"}
            else:
                login.losers += 1
                contested.set()
                status, body = 401, {"error": {"code": "refresh_token_reused", "message": "It was already used."}}
            self.send_response(status)
            self.end_headers()
            return self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        login.url = f"{address}/token"
        home.mkdir()
        tokens = {"id_token": token(1), "access_token": token(1), "refresh_token": "old", "account_id": "dummy"}
        (home / "auth.json").write_text(json.dumps({"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}))
        (home / "config.toml").write_text(
            f'model = "gpt-6.1-sol"\nchatgpt_base_url = "{address}"\nmodel_provider = "mock"\n'
            f'[model_providers.mock]\nname = "mock"\nbase_url = "{model_url}"\nrequires_openai_auth = true\n'
            "[features]\nenable_request_compression = false\n"
        )
        yield login
        server.shutdown()
