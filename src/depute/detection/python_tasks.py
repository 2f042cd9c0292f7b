"""What a Python project's tox, nox, hatch, PDM and pre-commit files say that it installs and runs."""

import ast
import configparser
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from depute.detection import automation
from depute.detection.folder import Folder

_CONDITION = re.compile(r"^([\w.{},!\s-]+):\s+")
_SUBSTITUTION = re.compile(r"\{(posargs|args)(:([^{}]*))?}|\[]")


@dataclass(frozen=True)
class Task:
    """One environment, session or hook: what it installs, and the words of each command that it runs."""

    commands: list[list[str]]
    requirements: list[str] = field(default_factory=list)
    """Each is a requirement, or `-rFILE`."""
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)

    def arguments_of(self, tool: str) -> list[str] | None:
        """The arguments of the first command that runs the tool, or None if there is no such command."""
        for words in self.commands:
            if tool in words and not {"install", "add", "sync", "echo"} & set(words[: words.index(tool)]):
                return words[words.index(tool) + 1 :]
        return None


def of_project(folder: Folder) -> list[Task]:
    """The project's tasks, with the main ones first. CI's commands come last, because they often lean on its set-up."""
    tool = folder.toml("pyproject.toml").get("tool", {})
    tox = folder.toml("tox.toml") or tool.get("tox", {})
    hatch = folder.toml("hatch.toml").get("envs") or tool.get("hatch", {}).get("envs", {})
    return [
        *_tox_ini(folder.text("tox.ini") or tox.get("legacy_tox_ini", "")),
        *_tox_toml(tox),
        *_nox(folder.text("noxfile.py")),
        *_hatch(hatch),
        *([Task(_scripts(scripts))] if (scripts := tool.get("pdm", {}).get("scripts")) else []),
        *([_of_commands(commands)] if (commands := automation.commands(folder)) else []),
    ]


def pinned_hooks(folder: Folder) -> dict[str, Task]:
    """For each Python linter that pre-commit runs on all files: its version with its plugins, and its arguments."""
    config, found = folder.yaml(".pre-commit-config.yaml"), dict[str, Task]()
    text = folder.text(".pre-commit-config.yaml")
    for repo in _tables(config.get("repos")):
        rev = str(repo.get("rev"))
        frozen = re.search(rf"{re.escape(rev)}\W*# *(?:frozen: *)?(\S+)", text) if len(rev) == 40 else None
        version = re.fullmatch(r"v?(\d+(\.\d+)+)", frozen[1] if frozen else rev)
        for hook in _tables(repo.get("hooks")):
            tool = {"ruff-check": "ruff"}.get(hook.get("id", ""), hook.get("id"))
            if version and tool in ("ruff", "flake8", "mypy"):
                limits = [
                    f"--{key}={each[key]}" for each in (config, hook) for key in ("files", "exclude") if each.get(key)
                ]
                requirements = [f"{tool}=={version[1]}", *_strings(hook.get("additional_dependencies"))]
                found.setdefault(
                    tool, Task([[tool, *_strings(hook.get("args"))], ["pre-commit", *limits]], requirements)
                )
    return found


def _tox_ini(source: str) -> Iterator[Task]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):
        parser.read_string(source)
    for name in sorted(filter(lambda name: name.startswith("testenv"), parser), key=lambda name: name != "testenv"):

        def lines(key: str, section: str = name) -> list[str]:
            value = parser.get(section, key, fallback=parser.get("testenv", key, fallback=""))
            return list(_for_any_python(value.replace("\\\n", " ").splitlines()))

        yield Task(
            [words for line in lines("commands") for words in automation.split(_SUBSTITUTION.sub(r"\3", line))],
            _requirements(lines("deps")),
            *(" ".join(lines(key)).replace(",", " ").split() for key in ("extras", "dependency_groups")),
        )


def _for_any_python(lines: list[str]) -> Iterator[str]:
    """The lines that hold in a plain environment for tests: with no condition, or one such as `tests:` or `!pypy:`."""
    for line in filter(None, (line.partition(" #")[0].strip() for line in lines)):
        condition = _CONDITION.match(line)
        if not condition or re.search(r"(^|,)\s*(tests?|![\w!-]+)\s*(,|$)", condition[1]):
            yield line[condition.end() :] if condition else line


def _tox_toml(tox: Mapping[str, Any]) -> Iterator[Task]:
    base = tox.get("env_run_base", {})
    for env in (base | each for each in [{}, *_tables(list(tox.get("env", {}).values()))] if tox):
        commands = [_strings(words) for words in env.get("commands", []) if isinstance(words, list)]
        extras, groups = _strings(env.get("extras")), _strings(env.get("dependency_groups"))
        yield Task(commands, _requirements(_strings(env.get("deps"))), extras, groups)


def _nox(source: str) -> Iterator[Task]:
    """Each session, from the literal arguments of its calls. The file is never run."""
    with suppress(SyntaxError, ValueError, RecursionError):
        sessions = [
            node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef) and node.decorator_list
        ]
        for session in sorted(sessions, key=lambda each: each.name not in ("test", "tests")):
            commands = []
            for call in (node for node in ast.walk(session) if isinstance(node, ast.Call)):
                words = [
                    each.value for each in call.args if isinstance(each, ast.Constant) and isinstance(each.value, str)
                ]
                method = getattr(call.func, "attr", "")
                prefix = {"install": ["pip", "install"], "run": [], "dependency_groups": ["pip", "install", "--group"]}
                commands += [[*prefix[method], *words]] if method in prefix else []
            yield _of_commands(commands)


def _hatch(envs: Mapping[str, Any]) -> Iterator[Task]:
    for name in sorted(envs, key=lambda name: name not in ("hatch-test", "test", "tests")):
        env = envs[name] if name == "hatch-test" else envs.get("default", {}) | envs[name]
        commands = _scripts(env.get("scripts", {})) or [["pytest"]] * (name == "hatch-test")
        requirements = _requirements([*_strings(env.get("dependencies")), *_strings(env.get("extra-dependencies"))])
        yield Task(commands, requirements, _strings(env.get("features")), _strings(env.get("dependency-groups")))


def _scripts(scripts: Mapping[str, Any]) -> list[list[str]]:
    values = (each.get("cmd") or each.get("shell") if isinstance(each, dict) else each for each in scripts.values())
    lines = (line for value in values for line in ([value] if isinstance(value, str) else _strings(value)))
    return [words for line in lines for words in automation.split(_SUBSTITUTION.sub(r"\3", line))]


def _of_commands(commands: list[list[str]]) -> Task:
    """A task whose installs are read off its own `pip install` commands."""
    task = Task(commands)
    for words in (words for words in commands if "install" in words and {"pip", "pip3"} & set(words)):
        arguments = re.sub(
            r"(^| )(-r|--requirement|--group)[ =]", r"\1\2=", " ".join(words[words.index("install") + 1 :])
        )
        task.extras.extend(name.strip() for found in re.findall(r"\.\[(.*?)]", arguments) for name in found.split(","))
        task.groups.extend(re.findall(r"--group=([\w-]+)", arguments))
        task.requirements.extend(f"-r{name}" for name in re.findall(r"(?:-r|--requirement)=(\S+)", arguments))
        task.requirements.extend(word for word in words if re.match(r"pytest[\w-]*($|[<>=~\[])", word))
    return task


def _requirements(lines: list[str]) -> list[str]:
    plain = (re.sub(r"\{(toxinidir|tox_root|root)}(/|\{/})", "", line) for line in lines)
    named = (re.sub(r"^-r\s*", "-r", line) for line in plain if "{" not in line)
    return [line for line in named if re.match(r"-r|[A-Za-z][\w.-]*\s*($|[<>=~!;\[])", line)]


def _tables(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _strings(value: Any) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []
