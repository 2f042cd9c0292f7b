"""Shows a work's progress on its issue as labels and comments, and reads people's answers to its gates there.

Each pass compares what the forge shows with the journal and edits in place, so a crash doubles nothing.
"""

import asyncio
import time
from contextlib import suppress
from functools import partial

from depute.errors import DeputeError, Paused, UsageError
from depute.forges import markup
from depute.forges.forge import Comment
from depute.forges.remote import once
from depute.journal.database import JournalError
from depute.journal.events import Noted
from depute.journal.lease import LeaseLost
from depute.journal.records import Gate
from depute.pipeline.pull_request import posts
from depute.pipeline.pull_request.posts import Reply
from depute.pipeline.work import Work

NEEDS_HUMAN = "needs-human"
PREFIX = "depute:"
PASS_SECONDS = 5

_Key = tuple[int, str, str]
"""Identifies a comment: the issue or pull request, the kind of comment, and for a gate the gate's id."""


class ForgeUpdater:
    """Keeps one work's issue and pull request in step with its journal."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self._forge = work.remote.forge
        self._posted: dict[_Key, Comment] = {}
        self._labels: dict[int, set[str]] = {}
        self._description = ""
        self._described_head = ""
        self._complaints: dict[str, str] = {}
        self._has_warned = False

    async def follow(self, stop: asyncio.Event) -> None:
        """Update the forge until `stop` is set.

        A pass is never cut short, because a cancelled write may still arrive.
        """
        listened = time.monotonic()
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), PASS_SECONDS)
                return
            listens = time.monotonic() - listened > 3 * PASS_SECONDS
            listened = time.monotonic() if listens else listened
            await self.update("running", listens=listens)

    async def update(self, state: str, reason: str = "", *, listens: bool = True) -> None:
        """Make one pass. A failure is noted once, and never stops the work."""
        try:
            if listens and self._open_gates():
                await self._take_answers()
            await self._work.assert_lease()
            await self._show(state, reason)
        except (LeaseLost, JournalError):
            return
        except (DeputeError, Paused) as error:
            if not self._has_warned:
                self._has_warned, note = True, Noted(text=f"The forge does not show the work's progress: {error}")
                await self._work.write(lambda change: change.add_event(note))

    async def listen(self) -> None:
        """Record the answers that were posted while no process was driving the work."""
        if self._open_gates():
            await self._take_answers()

    async def _show(self, state: str, reason: str) -> None:
        work, published = self._work, self._work.progress.delivery.published
        if not self._places():
            return
        here = self._places()[0]
        await self._put((here, "status", ""), posts.status(work, state, reason))
        asked = {name for (_, kind, name) in self._posted if kind == "gate"}
        for gate in work.journal.gates(work.id):
            if gate.state == "open" or gate.id in asked:
                await self._put((here, "gate", gate.id), posts.question(work, gate, self._complaints.get(gate.id, "")))
        if published and work.progress.review.latest:
            await self._put((published.pull, "review", ""), posts.review(work))
        # A label or an edit on a pull request can restart its CI, so while the work runs it gets none that can wait.
        is_running = state == "running"
        if published and not work.request.is_pull and not (is_running and published.head == self._described_head):
            await self._describe(published.pull, await posts.pull_request(work))
            self._described_head = published.head
        for number in self._places():
            if not (is_running and published and number == published.pull):
                await self._label(number, self._wanted_labels(state))

    def _wanted_labels(self, state: str) -> set[str]:
        delivery = self._work.progress.delivery
        stage = {"running": "in-review" if delivery.published else "building"}.get(state, state)
        if state == "done":
            stage = "merged" if delivery.merged else "split" if delivery.sub_issues else "ready"
            stage = "closed" if delivery.closed and not delivery.merged else stage
        needs_person = any(gate.question.needs_person for gate in self._open_gates())
        return {PREFIX + stage, NEEDS_HUMAN} if needs_person else {PREFIX + stage}

    async def _label(self, number: int, wanted: set[str]) -> None:
        if self._labels.get(number) == wanted:
            return
        present = (await self._forge.issue(number)).labels
        # Unless this work has asked for a person, `needs-human` is someone else's label and must stay.
        has_asked = any(gate.question.needs_person for gate in self._work.journal.gates(self._work.id))
        ours = {name for name in present if name.startswith(PREFIX) or (name == NEEDS_HUMAN and has_asked)}
        if missing := wanted - present:
            await self._forge.add_labels(number, sorted(missing))
        for name in ours - wanted:
            await self._forge.remove_label(number, name)
        self._labels[number] = wanted

    async def _describe(self, number: int, description: str) -> None:
        """Update the pull request's description, unless a person has replaced it and so removed depute's marker."""
        if description == self._description:
            return
        pull = await self._forge.pull(number)
        if pull.body.strip() != description.strip() and markup.find_marked([pull], await self._forge.me(), "pull"):
            await self._forge.edit_pull(number, pull.title, description)
        self._description = description

    async def _put(self, key: _Key, body: str) -> None:
        if key not in self._posted:
            self._posted[key] = await once(partial(self._find, key), partial(self._forge.add_comment, key[0], body))
        if self._posted[key].body.strip() != body.strip():
            # Forget the comment first: if a person has deleted it, the edit fails and the next pass posts it again.
            self._posted[key] = await self._forge.edit_comment(self._posted.pop(key).id, body)

    async def _find(self, key: _Key) -> Comment | None:
        await self._read(key[0])
        return self._posted.get(key)

    async def _read(self, number: int) -> list[Comment]:
        comments, me = await self._forge.comments(number), await self._forge.me()
        for kind in posts.KINDS:
            for comment, marker in markup.find_marked(comments, me, kind):
                if marker.get("work") == self._work.destination.token:
                    self._posted[number, kind, marker.get("gate", "")] = comment
        return comments

    async def _take_answers(self) -> None:
        comments = [comment for number in self._places() for comment in await self._read(number)]
        asked = {comment.id: name for (_, kind, name), comment in self._posted.items() if kind == "gate"}
        seen: list[str] = []
        for comment in sorted(comments, key=lambda comment: comment.id):
            if comment.id in asked:
                seen.append(asked[comment.id])
            elif seen and (reply := Reply.read(comment.body)):
                # A reply counts only for a gate that was posted before it.
                meant = [gate for gate in self._open_gates() if gate.id == (reply.gate or seen[-1]) and gate.id in seen]
                if meant and await self._forge.can_write(comment.author):
                    await self._answer(meant[0], reply)

    async def _answer(self, gate: Gate, reply: Reply) -> None:
        try:
            answer = reply.to(gate)
        except UsageError as error:
            self._complaints[gate.id] = str(error)
        else:
            await self._work.write(lambda change: change.answer_gate(gate.id, answer))

    def _open_gates(self) -> list[Gate]:
        return self._work.journal.gates(self._work.id, "open")

    def _places(self) -> list[int]:
        published = self._work.progress.delivery.published
        issue = self._work.request.issue
        return list(dict.fromkeys(filter(None, [issue.number if issue else 0, published.pull if published else 0])))
