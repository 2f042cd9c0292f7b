"""An exchange: one message to a thread and the thread's answer. A replay finds it in the history by its key."""

import asyncio
import time

from depute.errors import Parked, Paused, Rejected, ThreadFailed
from depute.journal.events import Message, Reply, ThreadEnded
from depute.journal.records import Json
from depute.runtime.threads.answer import Equip, valid_answer
from depute.runtime.threads.thread import DEPUTE, Thread

RESTORED = (
    "Your folder was lost, and has been restored from its last saved state. "
    "Your latest changes may be missing: look at the files before you go on, or give your result again."
)

_REPEAT = " restored "
"""Joins an exchange's key to a number, in the stored key of an exchange that is repeated after a restore."""


class _WasCancelled(Exception):
    """A person has cancelled the thread from another process."""


class Exchanges:
    """Carries out a thread's exchanges, one at a time."""

    def __init__(self, thread: Thread, equip: Equip) -> None:
        self._thread = thread
        self._equip = equip

    async def send(self, key: str, text: str, sender: str, *, in_new_folder: bool) -> Json | str:
        """Send the thread a message, once for each `key`, and return its answer. Raises `ThreadFailed` if it has none.

        `in_new_folder` says that the thread's files have just been restored from their last saved state.
        """
        thread = self._thread
        if (stored := thread.stored()).state == "cancelled":  # It may have been cancelled while it waited for a slot.
            thread.restore(stored)
        last = thread.history[-1]
        if isinstance(last, ThreadEnded) and self._latest_start() is None:
            raise ThreadFailed(last.reason)
        has_replied = any(isinstance(event, Reply) for event in thread.history)
        if in_new_folder and has_replied and not isinstance(last, ThreadEnded):
            await thread.tell(RESTORED)
        start = self._latest_start(key)
        if start is None:
            start = await self._begin(key, text, sender)
        elif in_new_folder and isinstance(last, ThreadEnded) and last.state == "done":
            # The stored answer may describe files that are gone, so ask again.
            start = await self._begin(f"{key}{_REPEAT}{start}", RESTORED, sender)
        ended = await self._finish(start)
        if ended.state != "done":
            raise ThreadFailed(ended.reason)
        return ended.result

    def _latest_start(self, key: str | None = None) -> int | None:
        """The index in the history at which the latest exchange starts, or the latest with this key."""
        starts = [
            index
            for index, event in enumerate(self._thread.history)
            if isinstance(event, Message) and event.key and key in (None, event.key.partition(_REPEAT)[0])
        ]
        return max(starts, default=None)

    async def _begin(self, key: str, text: str, sender: str) -> int:
        thread = self._thread
        if (earlier := self._latest_start()) is not None:
            await self._finish(earlier)
        start, unread = len(thread.history), thread.unread()
        message = Message(
            sender=sender,
            receiver=thread.id,
            text="\n\n".join([text, *unread.values()]),
            key=key,
            relayed=max(unread, default=0),
            pictures=list(thread.spec.pictures) if earlier is None else [],
        )
        await thread.record(message)
        return start

    async def _finish(self, start: int) -> ThreadEnded:
        """Carry out the exchange at index `start`, unless it has ended already, and return how it ended."""
        thread, run = self._thread, self._thread.run
        if ended := next((event for event in thread.history[start:] if isinstance(event, ThreadEnded)), None):
            return ended
        message = thread.history[start]
        assert isinstance(message, Message)
        try:
            ended = ThreadEnded(state="done", receiver=message.sender, result=await self._answer(start))
        except ThreadFailed as failure:
            ended = ThreadEnded(state="failed", receiver=message.sender, reason=str(failure))
        except Rejected as refusal:
            if message.sender == DEPUTE:  # Failing a role would spend an attempt on what may be a wrong setting.
                raise Paused(
                    f"{refusal}. If the settings are at fault, mend them and resume with --reload. "
                    f"To give up on that thread, first `depute cancel {run.id} --thread {thread.id}`."
                ) from None
            ended = ThreadEnded(state="failed", receiver=message.sender, reason=str(refusal))
        except _WasCancelled:
            await thread.record(state="cancelled")
            thread.restore(thread.stored())  # The process that cancelled the thread has recorded its end.
            return await self._finish(start)
        except Parked:
            await thread.set_state("waiting")
            raise
        if thread.usage.requests and thread.usage.cost_usd is None and run.journal.run(run.id).budget:
            why = "a subscription pays for it, or it runs on your own server. If it costs money, give it [prices]"
            await thread.note_degraded(f"--budget does not bound {thread.model}", why)
        thread.state = ended.state
        await thread.record(ended, state=ended.state, ended=time.time())
        return ended

    async def _answer(self, start: int) -> Json | str:
        """Run the thread within its slot and its time limit, and let the driver cut it off."""
        thread = self._thread
        try:
            async with asyncio.timeout(None) as cutoff:
                thread.run.thread_cutoffs[thread.id] = cutoff
                async with thread.slot.held(), thread.clock.running():
                    await thread.set_state("running")
                    return await valid_answer(thread, self._equip, start)
        except TimeoutError:
            if cutoff.expired():
                raise _WasCancelled from None
            raise
        finally:
            del thread.run.thread_cutoffs[thread.id]
