"""What delegation costs when the model answers at once, beside a peer and a loop that only makes the same requests.

A coordinator hands out N jobs, 25 a turn. Each worker reads three files of 1 kB and reports one line. The peer is
installed from a package index.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from scratch import Repository, installed, repository

from depute.testing import Reply, Request, Script, ScriptedModel, ToolCall

SIZES = (180, 1800)
AT_ONCE = 25
READS = 3
PEER = "openai-agents==0.28.0"

FILES = {
    ".depute/agents/coordinator.md": "---\ntools: Agent(worker)\n---\nHand out the jobs.",
    ".depute/agents/worker.md": "---\ntools: Read\n---\nDo the job.",
    **{f"file-{number}.txt": "x" * 1000 for number in range(READS)},
}

# It sends the very requests that depute sent, and syncs each reply to disk.
BASELINE = """
import http.client, os, sys
connection = http.client.HTTPConnection(sys.argv[1])
with open("requests.jsonl", "rb") as requests, open("replies", "wb", buffering=0) as replies:
    for body in requests:
        connection.request("POST", "/v1/chat/completions", body)
        replies.write(connection.getresponse().read())
        os.fsync(replies.fileno())
"""


def script(jobs: int) -> Script:
    def coordinator(request: Request) -> Reply:
        numbers = range(request.turn * AT_ONCE, jobs)[:AT_ONCE]
        return [ToolCall("Agent", subagent_type="worker", prompt=f"Job {n}") for n in numbers] or "All done."

    def worker(request: Request) -> Reply:
        if request.turn < READS:
            return ToolCall("Read", file_path=f"file-{request.turn}.txt")
        return f"{request.messages[0]} is done."

    return {"coordinator": coordinator, "worker": worker}


def timed(project: Repository, *command: str) -> dict[str, float]:
    started = time.perf_counter()
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=project.root, env=project.env, **quiet).pid, 0)
    if status:
        raise SystemExit(f"`{command[0]}` failed")
    megabytes = usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)
    return {"wall s": time.perf_counter() - started, "CPU s": usage.ru_utime + usage.ru_stime, "peak MB": megabytes}


def require_every_summary(model: ScriptedModel, jobs: int) -> None:
    summaries = [output.splitlines()[0] for output in model.seen("coordinator")[-1].outputs]
    if summaries != [f"Job {n} is done." for n in range(jobs)]:
        raise SystemExit("Not every summary arrived once.")


def measure_peer(jobs: int, python: str) -> dict[str, float]:
    with ScriptedModel(script(jobs)) as model, repository(model, FILES) as project:
        figures = timed(project, python, str(Path(__file__).with_name("fan_out_peer.py")), f"{model.url}/v1")
        require_every_summary(model, jobs)
    return {f"peer {name}": figure for name, figure in figures.items()}


def limits(jobs: int) -> str:
    return f"[limits]\nrequests = {jobs * (READS + 2)}\nspawns = {jobs}\n"


def measure(jobs: int) -> dict[str, float]:
    with ScriptedModel(script(jobs)) as model, repository(model, FILES, limits(jobs)) as project:
        figures = timed(project, "depute", "run", "coordinator", "Go.")
        require_every_summary(model, jobs)
        figures["journal MB"] = sum(file.stat().st_size for file in (project.root / ".git/depute").iterdir()) / 1e6
        figures["requests"] = len(model.requests)
        Path(project.root, "requests.jsonl").write_text("".join(f"{json.dumps(r.body)}\n" for r in model.requests))
        baseline = timed(project, "python", "-c", BASELINE, model.url.removeprefix("http://"))
    return figures | {"baseline CPU s": baseline["CPU s"]}


def measured_apart(*arguments: object) -> dict[str, float]:
    """In a new process, because a child's peak memory is never reported as less than its parent's."""
    return json.loads(subprocess.check_output([sys.executable, __file__, *map(str, arguments)]))


def main() -> None:
    if sys.argv[1:]:
        jobs, *peer = sys.argv[1:]
        print(json.dumps(measure_peer(int(jobs), *peer) if peer else measure(int(jobs))))
        return
    with installed(PEER) as peer:
        small, large = (measured_apart(jobs) | measured_apart(jobs, str(peer / "python")) for jobs in SIZES)
    print(f"{'':16}{SIZES[0]:>9,}{SIZES[1]:>9,}   growth")
    for name in small:
        print(f"{name:16}{small[name]:9.1f}{large[name]:9.1f}{large[name] / small[name]:9.1f}")


if __name__ == "__main__":
    main()
