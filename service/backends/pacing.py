"""Keeps the calls to one server within its rate limit, which is known only from its refusals.

A refusal holds every call for as long as the server asks. It also widens the gap between the calls
of bulk work, which then narrows with time, so that the rate settles just under the limit.
"""

import asyncio
import time

from service.backends.protocol import is_bulk_work

FIRST_GAP_SECONDS, WIDEST_GAP_SECONDS = 0.01, 1.0
WIDENING = 1.15
GAP_HALF_LIFE_SECONDS = 45.0
SHORTEST_SLEEP_SECONDS = 0.001
# Longer than two of the minutes that most limits are counted in.
LONGEST_REFUSAL_SECONDS = 150.0


class Pace:
    def __init__(self) -> None:
        self._held_until = float("-inf")
        self._slowed_at = float("-inf")
        self._gap_when_slowed = 0.0
        self._last_bulk_call = float("-inf")
        self.answered_at = float("-inf")

    def _gap(self) -> float:
        half_lives = (time.monotonic() - self._slowed_at) / GAP_HALF_LIFE_SECONDS
        return float(self._gap_when_slowed * 0.5**half_lives)

    def _wait(self) -> float:
        """Bulk work starts a gap after the hold ends, so a waiting prediction goes first."""
        due = self._held_until
        if is_bulk_work.get():
            due = max(due, self._last_bulk_call) + self._gap()
        return due - time.monotonic()

    async def turn(self) -> None:
        """Wait until a call may be sent."""
        while True:
            seconds = self._wait()  # another call may have taken the turn, or been refused
            if seconds <= SHORTEST_SLEEP_SECONDS:
                break
            await asyncio.sleep(seconds)
        if is_bulk_work.get():
            self._last_bulk_call = time.monotonic()

    def refused(self, sent_at: float, seconds: float) -> None:
        """Note that the server refused a call, and asked for a wait of `seconds`."""
        now = time.monotonic()
        self._held_until = max(self._held_until, now + seconds)
        if sent_at > self._slowed_at:  # calls that were refused together count once
            wider = max(WIDENING * self._gap(), FIRST_GAP_SECONDS)
            self._gap_when_slowed = min(wider, WIDEST_GAP_SECONDS)
            self._slowed_at = now

    def is_stalled(self, since: float) -> bool:
        """Whether a call that began at `since` has waited long, with no other answered either."""
        return time.monotonic() - max(since, self.answered_at) > LONGEST_REFUSAL_SECONDS
