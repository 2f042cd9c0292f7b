"""Migrate every service, have each one reviewed, and ask a person before going past the first few."""

from pathlib import Path

from pydantic import BaseModel

from depute import Flow, ThreadFailed

PILOT = 3
ROUNDS = 2


class Change(BaseModel):
    summary: str


class Review(BaseModel):
    approved: bool
    problem: str = ""


def list_services() -> list[str]:
    return sorted(path.name for path in Path("services").iterdir())


async def main(flow: Flow) -> dict[str, object]:
    async def migrate(service: str) -> str:
        """What is still wrong with the service, or nothing."""
        problem = ""
        for _ in range(ROUNDS):
            try:
                await flow.agent("migrator", f"Migrate services/{service}. {problem}", result=Change)
                review = await flow.agent("migration-reviewer", f"Review services/{service}.", result=Review)
            except ThreadFailed as failure:
                return str(failure)
            if review.approved:
                return ""
            problem = f"A review found: {review.problem}"
        return problem

    services = await flow.step(list_services)
    problems = await flow.map(services[:PILOT], migrate)
    question = f"{problems.count('')} of the first {PILOT} services passed review. Migrate the rest?"
    if await flow.ask(question, ["Go on", "Stop here"], recommended=2 if any(problems) else 1) == "Go on":
        problems += await flow.map(services[PILOT:], migrate)
    left = {service: problem for service, problem in zip(services, problems, strict=False) if problem}
    return {"migrated": problems.count(""), "need a person": left}
