import asyncio
import os
import re
import subprocess
from pathlib import Path

import pytest

from depute.config import Limits, Settings
from depute.tools import ToolError, standard_tools
from depute.workspace.location import locate
from depute.workspace.processes.shell import Shell

pytestmark = pytest.mark.confined


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "folder").mkdir()
    return tmp_path / "folder"


@pytest.fixture
def call(folder):
    async def in_a_shell(name, arguments):
        with Shell.within(folder, folder.with_name("home"), locate(folder), Settings(), slot=0) as shell:
            return await standard_tools(shell, Limits())[name].call(arguments)

    return lambda name, **arguments: asyncio.run(in_a_shell(name, arguments))


def test_read_numbers_lines_and_says_how_to_go_on(call, folder):
    (folder / "a.txt").write_bytes(b"one\r\ntwo\r\nthree\r\n")
    assert call("Read", file_path=str(folder / "a.txt")) == "1\tone\n2\ttwo\n3\tthree"
    assert call("Read", file_path="a.txt", offset=2, limit=1) == "2\ttwo\n[The file has 3 lines. Go on with offset=3.]"


@pytest.mark.parametrize(
    ("name", "message"),
    [("missing", "No such file"), ("image", "binary file"), ("pipe", "not a regular file"), ("a\0", "not a usable")],
)
def test_read_explains_what_it_cannot_show(call, folder, name, message):
    (folder / "image").write_bytes(b"\x89PNG\0\0")
    os.mkfifo(folder / "pipe")
    with pytest.raises(ToolError, match=message):
        call("Read", file_path=name)


def test_write_makes_folders_and_keeps_a_files_mode(call, folder):
    call("Write", file_path="bin/run", content="old")
    (folder / "bin/run").chmod(0o755)
    call("Write", file_path="bin/run", content="new é")
    assert (folder / "bin/run").read_text() == "new é"
    assert os.access(folder / "bin/run", os.X_OK)
    assert [path.name for path in (folder / "bin").iterdir()] == ["run"]


def test_edit_keeps_line_endings_and_bytes_that_are_not_utf8(call, folder):
    (folder / "a").write_bytes(b"caf\xe9\r\none\r\ntwo\r\n")
    call("Edit", file_path="a", old_string="one\ntwo", new_string="1\n2\n3")
    assert (folder / "a").read_bytes() == b"caf\xe9\r\n1\r\n2\r\n3\r\n"


def test_edit_refuses_to_guess(call, folder):
    (folder / "a").write_text("x x")
    with pytest.raises(ToolError, match="occurs 2 times"):
        call("Edit", file_path="a", old_string="x", new_string="y")
    with pytest.raises(ToolError, match="is not in a"):
        call("Edit", file_path="a", old_string="z", new_string="y")
    call("Edit", file_path="a", old_string="x", new_string="y", replace_all=True)
    assert (folder / "a").read_text() == "y y"


@pytest.mark.parametrize("name", ["../outside", "link/outside", ".git/config", "sub/.GIT/hooks/x"])
def test_file_tools_stay_in_their_folder_and_out_of_git(call, folder, name):
    (folder / "link").symlink_to(folder.parent)
    with pytest.raises(ToolError, match=r"outside your folder|belongs to git"):
        call("Write", file_path=name, content="x")
    assert sorted(path.name for path in folder.parent.iterdir()) == ["folder"]


@pytest.mark.parametrize("repository", [True, False])
def test_glob_and_grep_find_files_with_or_without_a_repository(call, folder, repository):
    for name in ("top.py", "src/deep/b.py", "src/c.ts", "src/d.md"):
        call("Write", file_path=name, content="first\nNeedle 42\n")
    if repository:
        subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
        call("Write", file_path=".gitignore", content="build/\n")
        call("Write", file_path="build/ignored.py", content="Needle 42\n")

    assert call("Glob", pattern="**/*.{py,ts}") == "src/c.ts\nsrc/deep/b.py\ntop.py"
    assert call("Glob", pattern="*.md", path="src") == "src/d.md"
    assert call("Grep", pattern=r"needle \d+", glob="*.py", **{"-i": True}) == (
        "src/deep/b.py:2:Needle 42\ntop.py:2:Needle 42"
    )
    assert call("Grep", pattern="Needle", path="src/c.ts", output_mode="count") == "src/c.ts:1"
    assert call("Grep", pattern="--absent") == "No matches."


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Grep", {"pattern": "("}),
        ("Grep", {"pattern": "a\0"}),
        ("Glob", {"pattern": "{1..99999}"}),
        ("Grep", {"pattern": "a", "glob": "{1..99999}"}),
    ],
)
def test_a_bad_pattern_is_the_models_to_mend(call, folder, tool, arguments):
    (folder / "a").write_text("a")
    with pytest.raises(ToolError):
        call(tool, **arguments)


def test_bash_reports_output_and_failure(call):
    assert call("Bash", command="echo out; echo err >&2") == "out\nerr\n"
    with pytest.raises(ToolError, match=r"no\n+\[exit 3\]"):
        call("Bash", command="echo no; exit 3")


def test_bash_keeps_the_head_and_tail_of_a_flood(call):
    output = call("Bash", command="echo START; head -c 100000000 /dev/zero | tr '\\0' x; echo END")
    assert output.startswith("START")
    assert "xEND\n" in output
    assert len(output) < 31_000
    assert 15_000_000 < kept_file(output).stat().st_size < 17_000_000


def kept_file(output):
    return Path(re.search(r"\[The whole output is in (.*)]\n$", output)[1])


def test_long_output_is_kept_whole_and_masked_where_read_and_bash_can_reach_it(call, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "dummy-forge-token")
    kept = kept_file(call("Bash", command="seq 20000; echo dummy-forge-token; seq 20000"))
    assert call("Read", file_path=str(kept), offset=20000, limit=2).startswith("20000\t20000\n20001\t[masked]\n")
    assert call("Bash", command=f"wc -l < {kept}").strip() == "40001"
    with pytest.raises(ToolError, match="outside"):
        call("Write", file_path=str(kept), content="")


def test_the_oldest_kept_output_gives_way(call, monkeypatch):
    monkeypatch.setattr("depute.workspace.processes.output.FOLDER_BYTES", 250_000)
    kept = [kept_file(call("Bash", command=f"seq {20000 + n}")) for n in range(3)]
    assert [path.exists() for path in kept] == [False, True, True]


def test_file_tools_do_not_see_credentials_that_lie_in_their_folder(call, folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    (folder / ".ssh").mkdir()
    (folder / ".ssh/id").write_text("needle")
    (folder / "notes").write_text("needle")
    (folder / "link").symlink_to(".ssh/id")

    assert call("Grep", pattern="needle") == "notes:1:needle"
    assert ".ssh" not in call("Glob", pattern="**")
    for name in (".ssh/id", "link"):
        with pytest.raises(ToolError, match="hidden"):
            call("Read", file_path=name)


def test_bash_gives_no_input_and_ends_what_never_ends(call):
    assert call("Bash", command="cat; echo done") == "done\n"
    with pytest.raises(ToolError, match="timed out"):
        call("Bash", command="sleep 600", timeout=100)


@pytest.mark.parametrize("pattern", ["../../*", "{a,../../*}", "FOLDER/*"])
def test_a_glob_does_not_take_grep_out_of_the_folder(call, folder, pattern):
    subprocess.run(["git", "init", "--quiet", folder.parent], check=True)
    (folder.parent / "beside.txt").write_text("needle")
    with pytest.raises(ToolError, match="outside"):
        call("Grep", pattern="needle", glob=pattern.replace("FOLDER", str(folder.parent)))


def test_the_journal_of_a_folder_that_is_no_repository_cannot_be_overwritten(call):
    with pytest.raises(ToolError, match="journal"):
        call("Write", file_path=".depute/journal/journal.db", content="")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"\xef\xbb\xbfone\r\ntwo\r\n", b"\xef\xbb\xbfone\r\n2\r\nthree\r\n"),
        (b"one\nx\r\ny\r\nthree\r\n", b"one\n2\r\nthree\r\n"),
        (b"one\ntwo\n", b"one\n2\nthree\n"),
    ],
)
def test_write_keeps_the_bom_and_the_line_ends_that_read_does_not_show(call, folder, before, after):
    (folder / "a").write_bytes(before)
    assert call("Read", file_path="a").startswith("1\tone\n")
    call("Write", file_path="a", content="one\n2\nthree\n")
    assert (folder / "a").read_bytes() == after


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_a_file_that_is_not_utf8_is_not_corrupted(call, folder, encoding):
    (folder / "a").write_text("café t", encoding)
    for name, arguments in (("Write", {"content": "caf\ufffd"}), ("Edit", {"old_string": "t", "new_string": "thé"})):
        with pytest.raises(ToolError, match="not UTF-8"):
            call(name, file_path="a", **arguments)
    assert (folder / "a").read_text(encoding) == "café t"


def test_grep_gives_lines_of_context(call, folder):
    (folder / "a").write_text("1\n2\nfound\n4\n5\n")
    assert (
        call("Grep", pattern="found", **{"-C": 1})
        == call("Grep", pattern="found", context=1)
        == "a-2-2\na:3:found\na-4-4"
    )
    assert call("Grep", pattern="found", **{"-A": 1}) == "a:3:found\na-4-4"
