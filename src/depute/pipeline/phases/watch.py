"""The watch phase: under `--watch`, a finished work waits for its reviewers until its pull request ends."""

from depute.pipeline.pull_request.lookout import Lookout
from depute.pipeline.state.outcome import Done, Next, Outcome
from depute.pipeline.work import Work


async def watch(work: Work) -> Outcome:
    if work.destination.merge:
        return Next("merge")
    lookout = Lookout(work)
    while not (news := await lookout.news()) and work.destination.watch:
        await lookout.wait("it is ready, and depute answers its review until it is merged or closed")
    return news or Done()
