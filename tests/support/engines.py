"""Settings that put agents on the real programs, all pointed at the scripted model."""

import json
import os
import sys
import uuid
from pathlib import Path

import psutil

from support.project import CHECKS, STARTER

PROGRAMS = Path(__file__).parent.parent.parent / ".programs" / "bin"
KEY = "dummy-provider-key"

PROTOCOLS = {"claude-code": "anthropic", "codex": "openai-responses"}

# These programs offer other tools, in another form, to a model that they know.
REAL_MODELS = {"claude-code": "claude-opus-5-6", "codex": "gpt-6.1-sol"}

_OPENCODE = {
    "provider": {
        "scripted": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": "${DEPUTE_BASE_URL}", "apiKey": "dummy"},
            "models": {"${DEPUTE_MODEL}": {}},
        }
    },
    "enabled_providers": ["scripted"],
    "permission": {"*": "ask", "task": "deny"},
    "agent": {"title": {"disable": True}},
    "snapshot": False,
}
_OFFLINE = {
    f"OPENCODE_DISABLE_{name}": "1" for name in ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "PROJECT_CONFIG")
}

TABLES = {
    "claude-code": {"env": {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}},
    "codex": {},
    "opencode": {
        "kind": "acp",
        "command": ["opencode", "acp"],
        "asks_permission": True,
        "env": _OFFLINE | {"OPENCODE_CONFIG_CONTENT": json.dumps(_OPENCODE), "npm_config_offline": "true"},
    },
    "mcp-agent": {
        "kind": "mcp",
        "command": [sys.executable, str(Path(__file__).with_name("mcp_agent.py"))],
        "env": {"MODEL_URL": "${DEPUTE_BASE_URL}"},
    },
}


def install(project):
    """Put the programs that `make programs` installed on the project's PATH."""
    assert PROGRAMS.is_dir(), "run `make programs` first"
    project.env["PATH"] = os.pathsep.join([str(PROGRAMS), project.env["PATH"]])
    # Whatever else a program would fetch goes to a proxy that isn't there.
    project.env |= {"HTTPS_PROXY": project.env["OPENAI_BASE_URL"], "NO_PROXY": "127.0.0.1"}


def assign_engines(project, script, engines, files=STARTER, settings=CHECKS, tables=None, roles=None):
    """Like `Project.prepare`, with these agents on these engines and the others on `api`."""
    url = project.model.url
    project.model.script = script
    project.env["PROVIDER_KEY"] = KEY
    toml = {
        f"providers.{api}": {"api": api, "base_url": url + "/v1" * (api != "anthropic"), "api_key_env": "PROVIDER_KEY"}
        for api in ("anthropic", "openai-responses", "openai-chat")
    }
    toml["review"] = {"enabled": "reviewer" in script}
    for name in {*TABLES, *(tables or {})}:
        toml[f"engines.{name}"] = TABLES.get(name, {}) | (tables or {}).get(name, {})
    for name in script:
        engine = engines.get(name, "api")
        api = PROTOCOLS.get(engine, "openai-chat")
        role = {"engine": engine, "model": f"{api}:{name}"}
        if engine in REAL_MODELS:
            address = toml[f"providers.{api}"]["base_url"].replace(url, project.model.url_for(name))
            provider = f"for-{len(toml)}"
            toml[f"providers.{provider}"] = toml[f"providers.{api}"] | {"base_url": address}
            role["model"] = f"{provider}:{REAL_MODELS[engine]}"
        toml[f"roles.{json.dumps(name)}"] = role | (roles or {}).get(name, {})
    text = "".join(
        f"[{name}]\n" + "".join(f"{k} = {_value(v)}\n" for k, v in table.items()) for name, table in toml.items()
    )
    project.commit({**files, "depute.toml": f"{settings}\n{text}"})


def _value(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {json.dumps(each)}" for key, each in value.items()) + "}"
    return json.dumps(value)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def long_sleep():
    """A command that no other process runs. In the sandbox a process doesn't know the id that the machine gives it."""
    return f"sleep 600.{uuid.uuid4().int % 10**12}"


def is_running(command):
    return any(each.info["cmdline"] == command.split() for each in psutil.process_iter(["cmdline"]))
