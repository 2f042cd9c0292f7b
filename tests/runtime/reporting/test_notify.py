import json

from depute.testing import Failure, turns

from support.project import CHECKS, wait_for
from support.roles import BUILT, ask, bash, build_part, builders, quick, task, team, write
from support.servers.receiver import receiver

HOSTILE = "Which? $(touch pwned) `touch pwned` <!channel> @all \x1b[2J"


def test_a_command_hears_of_a_gate_once_while_other_tasks_go_on_and_then_of_the_end(project):
    log = project.scratch / "heard"

    def outlasts_the_question(request):
        wait_for(log.exists)
        return build_part(request)

    asking = turns(ask(HOSTILE, irreversible=True), write("part-1.txt"), BUILT)
    script = team(task(1), task(2), builder=builders(TASK_01=asking, TASK_02=outlasts_the_question))
    project.prepare(script, settings=f"""notify = 'echo "$DEPUTE_EVENT $DEPUTE_TEXT" >> {log}'\n{CHECKS}""")

    project.auto(expect=3)
    project.depute("resume", "WORK-01", expect=3)
    project.depute("approve", "WORK-01")

    waiting, done = log.read_text().splitlines()
    assert waiting.startswith(
        "waiting WORK-01 in project (Add the parts) waits for you at G-3 (decision): Which? $(touch"
    )
    assert not set(waiting) & set("<@\x1b") and not (project.root / "pwned").exists()
    assert done == "done WORK-01 in project (Add the parts) is done, verified"


def test_a_webhook_is_tried_again_and_its_secret_stays_out_of_commands(project, model):
    project.env["HOOK"] = "a-long-secret"
    with receiver(503) as (url, posts):
        script = team(task(1), builder=turns(bash("echo [$HOOK]"), BUILT))
        project.prepare(script, settings=f'notify = "{url}/${{HOOK}}"\n{CHECKS}[limits]\nattempts = 1')
        project.auto(expect=1)

    assert [path for path, _ in posts] == ["/a-long-secret"] * 2
    message = json.loads(posts[-1][1])
    assert (message["event"], message["id"], message["verified"]) == ("failed", "WORK-01", False)
    assert "TASK-01 failed" in message["text"] and "[]" in model.seen("builder")[1].outputs[0]


def test_a_pause_is_told_and_a_notification_that_fails_stops_nothing(project, model):
    project.prepare(
        team(task(1), builder=turns(Failure(401))), settings=f"notify = 'echo $DEPUTE_TEXT; exit 7'\n{CHECKS}"
    )

    assert "is paused" in project.auto(*quick(), expect=3).stderr.partition("not delivered")[2].splitlines()[0]
    model.script["builder"] = build_part
    done = project.depute("resume", "WORK-01", "--json")

    assert done.json["verified"] is True
    assert 'The "done" notification was not delivered: the command failed (exit 7)' in done.stderr
