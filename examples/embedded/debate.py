"""A program of its own that runs a script: python debate.py"""

import asyncio

import depute


async def debate(flow: depute.Flow) -> str:
    cases = await flow.parallel(
        flow.agent("adviser", "Argue for keeping one repository."),
        flow.agent("adviser", "Argue for splitting the repository."),
    )
    return await flow.ask("\n".join([*cases, "Keep it or split it?"]), ["keep", "split"])


async def main() -> None:
    outcome = await depute.run(debate)
    while outcome.state == "waiting":
        [gate] = outcome.gates
        depute.answer(outcome.id, input(f"{gate['summary']} "))
        outcome = await depute.run(debate, resume=outcome.id)
    print(outcome.result or outcome.reason)


if __name__ == "__main__":
    asyncio.run(main())
