"""What differs on macOS, simulated. None of this has been run on a Mac."""

import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from depute.workspace import identity
from depute.workspace.processes.keep_awake import keep_awake
from depute.workspace.processes.leftovers import kill_marked

from support.engines import is_gone
from support.project import wait_for


def test_state_moves_to_a_path_without_a_space_and_its_old_path_still_leads_there(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "darwin")
    old = tmp_path / "Library/Application Support/depute"
    (old / "worktrees").mkdir(parents=True)
    (old / "worktrees/unsaved.txt").write_text("kept")

    assert identity.state_home() == tmp_path / ".local/state/depute"
    assert [(home / "worktrees/unsaved.txt").read_text() for home in (identity.state_home(), old)] == ["kept"] * 2


def test_a_process_whose_environment_cannot_be_read_does_not_stop_the_sweep(monkeypatch):
    started, environ = time.time(), psutil.Process.environ
    with subprocess.Popen(["sleep", "60"]) as other, subprocess.Popen(["sleep", "60"], env={"MARK": "mine"}) as marked:

        def fails_for_one(process):
            if process.pid == other.pid:
                raise SystemError("returned a result with an exception set")
            return environ(process)

        monkeypatch.setattr(psutil.Process, "environ", fails_for_one)
        kill_marked("MARK", "mine", started, {})
        assert (marked.wait(10), other.poll()) == (-9, None)
        other.kill()


def test_the_machine_is_kept_awake_for_as_long_as_a_run_is_driven(tmp_path, monkeypatch):
    (tmp_path / "caffeinate").write_text(
        f'#!/bin/sh\necho "$$ $*" > {tmp_path}/x; mv {tmp_path}/x {tmp_path}/held\nexec sleep 60\n'
    )
    (tmp_path / "caffeinate").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(sys, "platform", "darwin")

    async def drive():
        async with keep_awake():
            wait_for(Path(tmp_path, "held").exists)

    asyncio.run(drive())
    pid, *arguments = (tmp_path / "held").read_text().split()
    assert (arguments, is_gone(int(pid))) == (["-i", "-w", str(os.getpid())], True)
