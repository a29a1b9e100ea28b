"""What a launch is asked to do, and how far it has come.

Both are plain JSON, since they travel between the worker and the triggerer through Airflow's
database and logs. So neither holds the job flow.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from typing import Literal

from ._aws import Json

OnSuspended = Literal["warn", "fail", "relaunch"]
OnUnavailable = Literal["wait", "launch"]
Until = Literal["launched", "up", "ended"]
Phase = Literal["look", "reserve", "wait", "watch", "done", "failed"]


@dataclass(frozen=True)
class Plan:
    job_id: str
    reserve_function: str
    release_function: str | None
    options: Json  # further fields of the reserve request
    until: Until
    poll_seconds: float
    room_seconds: float
    cluster_seconds: float
    max_relaunches: int
    relaunch_patterns: list[str]
    on_suspended: OnSuspended
    on_unavailable: OnUnavailable
    terminate_on_failure: bool

    @property
    def job_hash(self) -> str:
        """Stands for the job in a tag, where the id's characters or length might be refused."""
        return hashlib.sha256(self.job_id.encode()).hexdigest()[:32]


@dataclass
class State:
    """Times are Unix seconds, so that a deadline outlives a restart of the triggerer."""

    deadline: float
    last_deadline: float | None  # the task's execution_timeout
    phase: Phase = "look"
    pause_seconds: float = 0  # before the next step
    news: str = ""  # why it pauses

    # Looking for a cluster that the job already has
    name: str = ""
    listings_left: int = 0
    created_after: float = 0
    created_before: float | None = None
    likely: list[str] = field(default_factory=list)
    unlikely: list[str] = field(default_factory=list)
    seen: list[str] = field(default_factory=list)
    unanswered: list[str] = field(default_factory=list)  # tags of launches that may have happened

    # Asking the ledger
    asked: bool = False  # so it may have a hold or a ticket
    outages: int = 0
    size: Json = field(default_factory=dict)  # stands in for the job flow while waiting
    avoid_subnets: list[str] = field(default_factory=list)

    # Watching a cluster
    cluster: str | None = None
    subnet: str | None = None
    came_up: bool = False
    discarded: bool = False  # terminated in order to relaunch
    relaunches: int = 0

    # Owed before anything else
    to_terminate: list[str] = field(default_factory=list)
    to_cancel: bool = False

    failure: str = ""
    retryable: bool = True

    @property
    def finished(self) -> bool:
        return self.phase in ("done", "failed") and not self.owes

    @property
    def owes(self) -> bool:
        return bool(self.to_terminate) or self.to_cancel

    @property
    def needs_worker(self) -> bool:
        """A trigger can be started again from its first state, or run twice at once.

        So it never launches, terminates or cancels: it reads, and keeps the job's place in line.
        """
        return self.owes or self.phase not in ("look", "wait", "watch")
