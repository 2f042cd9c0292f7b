"""Finds the files that the programs on PATH need in order to run. The sandbox shows only those of the user's home."""

# `os.path` is used because `Path.is_dir` and its like raise for a path in another user's folder.
# ruff: noqa: PTH110, PTH112, PTH113, PTH114

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from depute.workspace import known_paths

# The folders and files in which version managers keep their toolchains and settings.
_MANAGERS = """
    $PYENV_ROOT $NVM_DIR $VOLTA_HOME $FNM_DIR $ASDF_DIR $ASDF_DATA_DIR $MISE_DATA_DIR $RBENV_ROOT
    $SDKMAN_DIR ~/.bun/install/global ~/.tool-versions ~/.python-version ~/.nvmrc ~/.node-version ~/.ruby-version
"""
# The system's Python and Ruby load these, whatever is on PATH.
_USERS_PACKAGES = "$PYTHONUSERBASE/lib ~/.gem/ruby $XDG_DATA_HOME/gem/ruby"
_PATH_VARIABLES = """
    VIRTUAL_ENV CONDA_PREFIX JAVA_HOME GOROOT ANDROID_HOME DOTNET_ROOT GEM_HOME GEM_PATH SDKROOT
    PYTHONPATH PYTHONHOME NODE_PATH CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH PIP_FIND_LINKS UV_FIND_LINKS
    PIP_CONSTRAINT UV_CONSTRAINT SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS
    PIP_CERT CARGO_HTTP_CAINFO GIT_SSL_CAINFO
"""
_PROGRAM_VARIABLES = "SHELL CC CXX RUSTC_WRAPPER UV_PYTHON CONDA_EXE MAMBA_EXE"

_SYSTEM = ("/usr/", "/bin/", "/sbin/", "/etc/", "/lib/", "/nix/", "/snap/")
_LIBRARIES = ("lib", "lib64", "libexec")
_ABSOLUTE_PATH = re.compile(r"(?<![\w.:/-])/[\w@+./-]+")
_SCRIPT_BYTES = 4096


def needed(env: Mapping[str, str], commands: Iterable[str] = ()) -> Iterator[Path]:
    """The paths needed by the programs on PATH, and by those that `commands` name with an absolute path."""
    yield from known_paths.paths_of(_MANAGERS, env)
    yield from _paths_in(_PATH_VARIABLES, env)
    yield from known_paths.paths_of(_USERS_PACKAGES, env)
    for prefix in filter(os.path.isdir, known_paths.paths_of("$PYTHONUSERBASE", env)):
        yield from _editable_in(prefix)
    for folder in _paths_in("PATH", env):
        yield from of_folder(folder)
    for text in [*commands, *(env.get(name, "") for name in _PROGRAM_VARIABLES.split())]:
        for program in _programs_named_in(known_paths.with_home(text, env)):
            yield from of_program(program)


def of_folder(folder: Path) -> tuple[Path, ...]:
    """A folder of programs, the installation that it is part of, and what its links and scripts lead to."""
    with suppress(OSError):
        return _of_folder(folder, folder.stat().st_mtime_ns)
    return ()


@lru_cache(maxsize=256)
def _of_folder(folder: Path, _changed: int) -> tuple[Path, ...]:
    found, followed = [folder, *_installation(folder.resolve())], set[Path]()
    is_system = f"{folder.resolve()}/".startswith(_SYSTEM)
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                # Most links lead to the system's own files, and resolving thousands of them is slow.
                target = os.readlink(entry.path)  # noqa: PTH115
                if not (target.startswith(_SYSTEM) or (is_system and not target.startswith("/"))):
                    found += of_program(Path(entry.path), followed)
            elif not is_system:
                found += _of_script(Path(entry.path), followed)
    return tuple(dict.fromkeys(found))


def of_program(program: Path, followed: set[Path] | None = None) -> Iterator[Path]:
    """One program, with the installation of each link on the way to it, and its interpreter."""
    followed = set() if followed is None else followed
    if program in followed:
        return
    followed.add(program)
    yield program
    folder = Path(os.path.realpath(program.parent))
    if folder not in followed:
        followed.add(folder)
        yield from _installation(folder)
    if os.path.islink(program):
        yield from of_program(folder / program.readlink(), followed)
    else:
        yield from _of_script(program, followed)


def _installation(folder: Path) -> Iterator[Path]:
    """The installation that a folder of programs is part of.

    Its parent is included unless that is someone's project.
    """
    prefix = folder.parent
    if "node_modules" in folder.parts:
        yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
    elif folder.name == "shims":
        yield prefix
    elif folder.name in ("bin", "sbin", "libexec", "condabin"):
        libraries = [prefix / name for name in _LIBRARIES if os.path.isdir(prefix / name)]
        is_project = os.path.exists(prefix / ".git") or os.path.isfile(prefix / ".env")
        is_shared = prefix.name == ".local" or (is_project and prefix / "libexec" not in libraries)
        yield from [folder, *libraries]
        if libraries and not is_shared:
            yield prefix
        if os.path.isfile(prefix / "pyvenv.cfg"):
            yield from _of_virtual_environment(prefix)


def _of_virtual_environment(prefix: Path) -> Iterator[Path]:
    """The Python that it was made from, and the folders of its editable packages."""
    if home := re.search(r"(?m)^home *= *(/.+)$", _start_of(prefix / "pyvenv.cfg")):
        yield Path(home[1])
        if (folder := Path(home[1]).resolve()) != prefix / "bin":
            yield from _installation(folder)
    yield from _editable_in(prefix)


def _editable_in(prefix: Path) -> Iterator[Path]:
    for file in prefix.glob("lib/*/site-packages/*.pth"):
        yield from (Path(line) for line in _start_of(file).splitlines() if line.startswith("/"))


def _of_script(path: Path, followed: set[Path]) -> Iterator[Path]:
    if (text := _start_of(path)).startswith("#!"):
        for program in _programs_named_in(text):
            yield from of_program(program, followed)


def _programs_named_in(text: str) -> Iterator[Path]:
    """The programs that a text names. Only those in a `bin` folder count, so that a command can't expose any file."""
    for path in map(Path, dict.fromkeys(_ABSOLUTE_PATH.findall(text))):
        is_program = path.parent.name in ("bin", ".bin", "shims", "libexec") and os.access(path, os.X_OK)
        if is_program and path.is_file() and not str(path).startswith(_SYSTEM):
            yield path


def _paths_in(variables: str, env: Mapping[str, str]) -> list[Path]:
    entries = (entry for name in variables.split() for entry in env.get(name, "").split(os.pathsep))
    spelt_out = (known_paths.with_home(entry, env) for entry in dict.fromkeys(entries))  # bash takes ~ in PATH.
    return [known_paths.as_path(entry) for entry in spelt_out if entry.startswith("/")]


def _start_of(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return os.fsdecode(file.read(_SCRIPT_BYTES))
    return ""
