"""`depute prove` on a change of one commit."""

from support.calc import UNITTEST


def prove(project, before, after, *options, check=UNITTEST, expect):
    """Commit `before` on main and `after` on a branch, and return the JSON. A file whose text is None is deleted."""
    project.commit({".gitignore": "__pycache__/\ntarget/\nCargo.lock\n", **before})
    project.git("switch", "--quiet", "--create", "feature")
    for name in [name for name, text in after.items() if text is None]:
        project.git("rm", "--quiet", name)
    project.commit({name: text for name, text in after.items() if text is not None})
    return project.depute("prove", "--json", "--check", check, *options, expect=expect).json
