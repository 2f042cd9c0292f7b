"""Evidence for programs to read: as JSON, and as a JUnit report."""

import re
from itertools import groupby
from typing import Any
from xml.etree import ElementTree

from depute.pipeline.evidence.read import Claim, Evidence
from depute.pipeline.evidence.trailers import Command
from depute.pipeline.state.check_result import SHOWN_OUTPUT, CheckResult
from depute.text import clip, one_line, quote_if_unprintable, strip_controls


def as_json(evidence: Evidence) -> dict[str, Any]:
    return {
        "rev": evidence.span.name,
        "commit": evidence.span.commit,
        "ran": bool(evidence.results),
        "setup": evidence.setup or None,
        "criteria": [_criterion(evidence, claim) for claim in evidence.claims],
        "problems": evidence.problems,
    }


def as_junit(evidence: Evidence) -> bytes:
    root = ElementTree.Element("testsuites", name="depute verify")
    for work, claims in groupby(evidence.claims, evidence.label):
        suite = ElementTree.SubElement(root, "testsuite", name=work)
        suite.extend([_case(evidence, claim) for claim in claims])
    if evidence.problems:
        suite = ElementTree.SubElement(root, "testsuite", name="The history")
        for problem in evidence.problems:
            ElementTree.SubElement(ElementTree.SubElement(suite, "testcase", name=problem), "skipped", message=problem)
    for each in (root, *root):
        for total, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            each.set(total, str(len(list(each.iter(tag)))))
    ElementTree.indent(root)
    # XML can't hold these two characters, even escaped. `strip_controls` removes the others that it can't hold.
    document = re.sub("[\ufffe\uffff]", "\ufffd", strip_controls(ElementTree.tostring(root, encoding="unicode")))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{document}\n'.encode()


def _criterion(evidence: Evidence, claim: Claim) -> dict[str, Any]:
    tasks = [
        {
            "id": source.record.task,
            "commit": source.commit,
            "revision": source.record.revision,
            "commands": [_command(each, evidence.results.get(each.check.run)) for each in source.record.commands],
        }
        for source in claim.sources
    ]
    named: dict[str, Any] = {"work": claim.work, "token": claim.token, "id": claim.id, "text": claim.text}
    named |= {"tests": claim.tests, "lack": claim.lack or None}
    return {**named, "state": evidence.standing(claim), "shows_change": claim.shows_change, "tasks": tasks}


def _command(command: Command, now: CheckResult | None) -> dict[str, Any]:
    return {
        "command": command.check.run,
        "from": "task" if command.own else "project",
        "before": command.before.state,
        "more_tests": command.before.more_tests,
        "after": command.after,
        "now": now and now.state,
        "ending": now and now.ending,
        "seconds": now and now.seconds,
        "output": clip(now.output, SHOWN_OUTPUT) if now and not now.is_green else None,
    }


def _case(evidence: Evidence, claim: Claim) -> ElementTree.Element:
    results = [evidence.results[run] for run in dict.fromkeys(command.check.run for command in claim.commands)]
    name, seconds = f"{claim.id} {claim.text}".strip(), sum(result.seconds for result in results)
    case = ElementTree.Element("testcase", classname=evidence.label(claim), name=name, time=f"{seconds:.3f}")
    if red := evidence.red(claim):
        message = f"{one_line(quote_if_unprintable(red[0].command), 200)}: {red[0].outcome}"
        ElementTree.SubElement(case, "failure", message=message).text = "\n\n".join(each.report() for each in red)
    elif claim.lack:
        ElementTree.SubElement(case, "failure", message=claim.lack)
    elif evidence.standing(claim) == "unproven":
        ElementTree.SubElement(case, "skipped", message="unproven: no test that can be run shows it")
    elif evidence.standing(claim) == "judged":
        ElementTree.SubElement(case, "skipped", message="judged: only the verifier's word covers it")
    told = (
        f"{quote_if_unprintable(each.check.run)}: {each.before.describe() or 'not run before'}"
        for each in claim.commands
    )
    ElementTree.SubElement(case, "system-out").text = "\n".join(told)
    return case
