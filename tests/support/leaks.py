"""Looking for dummy secrets where they must not be."""

import subprocess
from pathlib import Path

SECRET = "dummy-Zx81QmT4vLp09aKc"


def objects(project, folder=None):
    """All that git has stored, whether or not a ref reaches it."""
    command = ["git", "cat-file", "--batch-all-objects", "--batch"]
    done = subprocess.run(command, cwd=folder or project.root, env=project.env, capture_output=True, check=True)
    return done.stdout.decode(errors="replace").replace("\0", "")


def files_in(*folders):
    paths = (path for folder in folders for path in Path(folder).rglob("*") if path.is_file())
    return "\n".join(path.read_bytes().decode(errors="replace") for path in paths)


def stored(project):
    """The journal, the documents, the kept output and git's objects."""
    output = Path(project.env["HOME"], ".local/state/depute/output")
    return files_in(project.root / ".git/depute", project.root / ".depute", output) + objects(project)


def told(project):
    """All that was sent to a model."""
    return "\n".join(str(request.body) for request in project.model.requests)
