import pytest

from depute.pipeline.diffs.file_kinds import is_generated, is_prose

GENERATED = """
    uv.lock web/package-lock.json pnpm-lock.yaml go.sum static/app.min.js app.js.map src/__snapshots__/a.tsx.snap
    vendor/github.com/x/y.go api/user_pb2.py api/user.pb.go .terraform.lock.hcl
"""
PROSE = "README README.md docs/guide.rst notes.TXT LICENSE LICENSE-MIT sub/AUTHORS CHANGELOG docs/a.png requirements.md"
NEITHER = """
    lock.py src/vendors.py map.js go.mod requirements.txt dev-requirements.txt requirements/base.txt constraints.txt
    src/CMakeLists.txt license.py README.py bin/history docs/conf.py Makefile
"""


@pytest.mark.parametrize(
    ("paths", "expected"), [(GENERATED, (True, False)), (PROSE, (False, True)), (NEITHER, (False, False))]
)
def test_a_path_tells_what_kind_of_file_it_is(paths, expected):
    kinds = {path: (is_generated(path), is_prose(path)) for path in paths.split()}
    assert kinds == dict.fromkeys(paths.split(), expected)
