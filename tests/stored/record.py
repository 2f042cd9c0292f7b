"""`pytest tests/stored/record.py` makes the folder for today's format. It refuses to replace one."""

from pathlib import Path

from depute.journal.schema import FORMAT

from support.agents import agent
from support.project import CHECKS
from support.stored import SCRIPT, store

FLOW = """\
async def main(flow):
    said = await flow.agent("clerk", "the filing")
    return f"{said}, {await flow.ask('Go on?', ['yes', 'no'])}"
"""


def test_record(project):
    agents = agent("lead", "Agent(worker)") | agent("worker", "Bash", ask="Bash") | agent("clerk")
    files = {**agents, "greeting.txt": "hello\n", "rows.csv": "n\n1\n2\n", "flow.py": FLOW}
    project.prepare(SCRIPT, files, f'sandbox = "off"\n{CHECKS}')
    assert project.gated(expect=3).gates == ["decision"]
    project.depute("work", "Add the parts again.", expect=3)
    project.depute("approve", "WORK-02", expect=3)
    project.depute("run", "lead", "Go.", expect=3)
    project.depute("flow", "flow.py", expect=3)
    project.configure(f'sandbox = "off"\n{CHECKS}[limits]\nrequests = 1\n')
    project.depute("map", "clerk", "rows.csv", "--task", "row {n}", expect=3)

    store(project, Path(__file__).with_name(f"format_{FORMAT}"))
