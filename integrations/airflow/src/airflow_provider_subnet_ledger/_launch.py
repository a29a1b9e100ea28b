"""The launch, as a state machine that a worker and a trigger both drive with `step`.

    look ──▶ reserve ◀──▶ wait
     │ ▲        │ RunJobFlow
     │ └────────┤ no clear answer
     │          ▼
     └──────▶ watch ──▶ done, failed, or reserve again

A step makes a few calls and never waits: it leaves `pause_seconds` for its driver.
"""

from __future__ import annotations

import random
import re
import secrets
import time
from typing import TYPE_CHECKING

from ._aws import Access, Json, Refused, Throttled, Unknown
from ._emr import ENDED, UP, Cluster, Emr
from ._ledger import FINAL_ERRORS, Ledger
from ._state import Plan, State

if TYPE_CHECKING:
    from airflow.sdk.types import Logger

# The value is the job's hash, a slash, and a number that tells one RunJobFlow from another.
JOB_TAG = "subnet-ledger:job"

CLOCK_SKEW_SECONDS = 300
LOOK_PAUSE_SECONDS = 15
DESCRIBES_PER_STEP = 5  # half the account's burst
LISTINGS_AFTER_NO_ANSWER = 9  # two minutes for a new cluster to show
OUTAGES_BEFORE_BYPASS = 3
POLLS_TO_CLEAN_UP = 10


class Launch:
    def __init__(
        self, plan: Plan, state: State, access: Access, log: Logger, job_flow: Json | None = None
    ) -> None:
        """Only the steps that need a worker need `job_flow`."""
        self.plan, self.state, self.log, self._job_flow = plan, state, log, job_flow or {}
        self.emr, self._ledger = Emr(access), Ledger(access)

    def step(self) -> None:
        state = self.state
        state.pause_seconds = 0
        answered = True
        try:
            if state.owes:
                self._clean_up()
            else:
                phases = {
                    "look": self._look,
                    "reserve": self._reserve,
                    "wait": self._wait,
                    "watch": self._watch,
                }
                phases[state.phase]()
        except Unknown as error:
            answered = False
            # Tasks that were throttled together should not come back together.
            self._pause(
                f"{error}. Will try again.", self.plan.poll_seconds * random.uniform(0.5, 1)
            )
        except Refused as error:
            self._fail(str(error), retryable=error.code not in FINAL_ERRORS)
        if state.pause_seconds:
            left = state.deadline - time.time()
            if left > 0:
                state.pause_seconds = min(state.pause_seconds, left)
            else:
                state.pause_seconds = 0
                seen_late = answered and state.phase == "watch"
                self._fail(f"Timed out. Last news: {state.news}", terminate=seen_late)

    def abandon(self) -> None:
        """Cleans up after a killed task, with one attempt at each call."""
        if self.state.phase != "failed":
            unwanted, self.state.to_terminate = self.state.to_terminate, []
            self._fail("The task was killed.", terminate=True)
            self.state.to_terminate += unwanted
        try:
            self._clean_up()
        except (Unknown, Refused) as error:
            self.log.error("Could not terminate %s: %s", ", ".join(self.state.to_terminate), error)

    # Phases

    def _look(self) -> None:
        """Finds the job's clusters by their tag. Listings have no tags, so each costs a call."""
        state = self.state
        if state.listings_left and not (state.likely or state.unlikely):
            self._list_candidates()
        for _ in range(DESCRIBES_PER_STEP):
            if candidates := state.likely or state.unlikely:
                cluster = self.emr.describe(candidates[0])
                del candidates[0]
                if cluster:
                    self._consider(cluster)
        if state.likely or state.unlikely or state.listings_left:
            pause = min(self.plan.poll_seconds, LOOK_PAUSE_SECONDS)
            self._pause("Looking for a cluster that this job already has.", pause)
        else:
            state.phase = "watch" if state.cluster else "reserve"

    def _reserve(self) -> None:
        state = self.state
        try:
            reply = self._ask({"job_flow": self._job_flow})
        except Unknown as error:
            if not self._may_bypass():
                raise
            self.log.warning("Launching without the ledger. %s", error)
            self._run(self._job_flow, None)
            return
        if reply is None:
            return
        for warning in reply["warnings"]:
            self.log.warning("The ledger warns: %s", warning)
        if reply["status"] == "waiting":
            state.phase = "wait"
            subnets = [subnet["subnet_id"] for subnet in reply["subnets"]]
            state.size = {"ips": reply["ips"], **({"subnets": subnets} if subnets else {})}
        elif reply["status"] == "observed":
            self.log.info("The ledger only observes: nothing is reserved.")
            self._run(reply["job_flow"], None)
        else:
            self.log.info("Reserved %s addresses in %s.", reply["ips"], reply["subnet_id"])
            self._run(reply["job_flow"], reply["subnet_id"])

    def _wait(self) -> None:
        """Asks by size alone. The worker then asks with the job flow, which renews the hold."""
        try:
            reply = self._ask(self.state.size)
        except Unknown:
            if not self._may_bypass():
                raise
            self.state.phase = "reserve"
        else:
            if reply and reply["status"] != "waiting":
                self.state.phase = "reserve"

    def _watch(self) -> None:
        state, until = self.state, self.plan.until
        assert state.cluster
        if until == "launched":
            self._arrive()
            return
        cluster = self.emr.describe(state.cluster)
        if cluster is None:
            raise Unknown(f"EMR does not know {state.cluster} yet")
        state.subnet = cluster.subnet or state.subnet
        if cluster.state in ENDED:
            self._ended(cluster)
        elif cluster.state in UP and not (state.came_up or state.discarded):
            if self._accept(cluster):
                self._arrive()
        elif state.came_up and until == "up":
            state.phase = "done"
        else:
            self._pause(f"{cluster.id} is {cluster.state}.")

    def _clean_up(self) -> None:
        state = self.state
        if state.to_cancel:
            state.to_cancel = False
            self._cancel()
        while state.to_terminate:
            self.emr.terminate(state.to_terminate[0])
            self.log.warning("Terminated %s.", state.to_terminate.pop(0))

    # Looking

    def _list_candidates(self) -> None:
        state = self.state
        # A launch that went unanswered counts even if it has ended: it may have run its steps.
        listed = self.emr.clusters(state.created_after, usable_only=not state.unanswered)
        state.listings_left -= 1
        for cluster in sorted(listed, key=lambda cluster: cluster.created_at):
            if cluster.id in state.seen:
                continue
            if state.created_before is None:
                # Names often hold the time, so another name rules nothing out.
                (state.likely if cluster.name == state.name else state.unlikely).append(cluster.id)
            elif cluster.name == state.name and cluster.created_at < state.created_before:
                state.likely.append(cluster.id)

    def _consider(self, cluster: Cluster) -> None:
        state = self.state
        state.seen.append(cluster.id)
        tag = cluster.tags.get(JOB_TAG, "")
        unanswered = tag in state.unanswered
        if unanswered:
            state.unanswered.remove(tag)
        elif not (cluster.usable and tag.startswith(f"{self.plan.job_hash}/")):
            return
        if state.cluster is None:
            self.log.info("Found this job's cluster, %s.", cluster.id)
            self._follow(cluster.id, cluster.subnet)
            state.listings_left, state.unlikely = 0, []
            state.to_cancel = state.asked and not unanswered
        elif cluster.usable:
            self.log.warning("%s is a second cluster of this job.", cluster.id)
            state.to_terminate.append(cluster.id)

    # Launching

    def _ask(self, demand: Json) -> Json | None:
        """Returns the reply, or None if it names a cluster that must be looked at first."""
        plan, state = self.plan, self.state
        request = {**plan.options, **demand, "job_id": plan.job_id, "on_wait": "reply"}
        if state.avoid_subnets:
            request["avoid_subnets"] = state.avoid_subnets
        state.asked = True
        state.outages += 1
        reply = self._ledger.invoke(plan.reserve_function, request)
        state.outages = 0
        if unseen := [cluster for cluster in reply["clusters"] if cluster not in state.seen]:
            # Marked now, or an id that EMR has forgotten would bring the launch back here for ever.
            state.seen += unseen
            state.phase, state.likely = "look", unseen
            return None
        if reply["status"] == "waiting":
            soon = reply.get("retry_after_seconds") or plan.poll_seconds
            self._pause(f"Waiting for room. {reply['message']}", min(soon, plan.poll_seconds))
        return reply

    def _may_bypass(self) -> bool:
        return self.plan.on_unavailable == "launch" and self.state.outages >= OUTAGES_BEFORE_BYPASS

    def _run(self, job_flow: Json, subnet: str | None) -> None:
        state = self.state
        tag = f"{self.plan.job_hash}/{secrets.token_hex(4)}"
        tags = [*(job_flow.get("Tags") or []), {"Key": JOB_TAG, "Value": tag}]
        if not state.unanswered:
            state.created_after, state.created_before = time.time() - CLOCK_SKEW_SECONDS, None
        state.name = str(job_flow.get("Name"))
        state.unanswered.append(tag)
        try:
            cluster = self.emr.run({**job_flow, "Tags": tags})
        except (Throttled, Refused):
            state.unanswered.remove(tag)
            raise
        except Unknown as error:
            self.log.warning("%s. Looking for the cluster before launching again.", error)
            state.phase, state.listings_left = "look", LISTINGS_AFTER_NO_ANSWER
            return
        state.unanswered.remove(tag)
        self.log.info("Launched %s.", cluster)
        state.seen.append(cluster)
        self._follow(cluster, subnet)
        state.phase = "watch"
        if self.plan.until != "launched":
            self._pause(f"{cluster} is STARTING.")

    def _cancel(self) -> None:
        """Best effort: a hold expires and a ticket lapses anyway."""
        try:
            if not self.plan.release_function:
                raise Unknown("release_function_name is not set")
            self._ledger.invoke(self.plan.release_function, {"job_id": self.plan.job_id})
            self.state.asked = False
        except (Unknown, Refused) as error:
            self.log.warning("Could not cancel the job's hold, which will expire. %s", error)

    # Watching

    def _follow(self, cluster: str, subnet: str | None) -> None:
        self.state.cluster, self.state.subnet = cluster, subnet
        self._allow(self.plan.cluster_seconds)

    def _accept(self, cluster: Cluster) -> bool:
        """Applies `on_suspended` to a cluster that has come up."""
        state, policy = self.state, self.plan.on_suspended
        try:
            if not self.emr.has_suspended_tasks(cluster):
                return True
        except Refused as error:
            if policy != "warn":
                raise
            self.log.warning("Could not check for suspended task nodes. %s", error)
            return True
        problem = f"{cluster.id} came up with a suspended task fleet or group."
        if policy == "warn":
            self.log.warning("%s It may run slowly.", problem)
            return True
        if policy == "relaunch" and self._has_started_a_step(cluster):
            self.log.warning("%s It is kept, because a step has started.", problem)
            return True
        if policy == "fail" or state.relaunches >= self.plan.max_relaunches:
            self._fail(problem, terminate=True)
        else:
            # A step may start before it ends, so `_ended` checks again.
            self.log.warning(problem)
            state.discarded = True
            state.to_terminate.append(cluster.id)
            self._allow(self.plan.cluster_seconds)
        return False

    def _arrive(self) -> None:
        state = self.state
        if state.unanswered and not state.came_up:
            # A launch that was given up for lost may have shown since.
            state.phase, state.listings_left = "look", 1
        elif self.plan.until != "ended":
            state.phase = "done"
        state.came_up = True

    def _ended(self, cluster: Cluster) -> None:
        plan, state = self.plan, self.state
        as_meant = cluster.code == "ALL_STEPS_COMPLETED" or (
            cluster.code == "USER_REQUEST" and state.came_up and plan.until == "ended"
        )
        if cluster.state == "TERMINATED" and as_meant:
            self._arrive()
            if state.phase == "watch":
                state.phase = "done"
            return
        problem = f"{cluster.id} ended as {cluster.state} in {state.subnet}. {cluster.reason}"
        curable = any(re.search(text, cluster.reason, re.I) for text in plan.relaunch_patterns)
        if not (curable or state.discarded):
            verdict = "The cluster failed."
        elif state.relaunches >= plan.max_relaunches:
            verdict = f"No relaunch is left (max_relaunches={plan.max_relaunches})."
        elif self._has_started_a_step(cluster):
            verdict = "Not relaunching, because a step had started."
        else:
            verdict = None
        state.cluster, state.came_up, state.discarded = None, False, False
        if verdict:
            self._fail(f"{verdict} {problem}")
            return
        state.relaunches += 1
        self.log.warning("Relaunch %s of %s. %s", state.relaunches, plan.max_relaunches, problem)
        if state.subnet and state.subnet not in state.avoid_subnets:
            state.avoid_subnets.append(state.subnet)
        # Its booking may be all that stands in the way, and the event that frees it may be late.
        state.to_cancel = not state.unanswered
        state.phase, state.listings_left = ("look", 1) if state.unanswered else ("reserve", 0)
        self._allow(plan.room_seconds)

    def _has_started_a_step(self, cluster: Cluster) -> bool:
        return any(step.started for step in self.emr.steps(cluster.id))

    # Outcomes

    def _pause(self, news: str, seconds: float | None = None) -> None:
        if news != self.state.news:
            self.log.info("%s", news)
        self.state.news, self.state.pause_seconds = news, seconds or self.plan.poll_seconds

    def _allow(self, seconds: float) -> None:
        self.state.deadline = min(time.time() + seconds, self.state.last_deadline or float("inf"))

    def _fail(self, failure: str, retryable: bool = True, terminate: bool = False) -> None:
        state = self.state
        if state.to_terminate:
            # The clean-up itself has failed, so there is nothing more to try.
            stuck = f"Could not terminate {', '.join(state.to_terminate)}."
            state.failure = f"{state.failure} {stuck} {failure}".strip()
            state.phase, state.to_terminate, state.to_cancel = "failed", [], False
            return
        state.phase, state.failure, state.retryable = "failed", failure, retryable
        state.deadline = time.time() + POLLS_TO_CLEAN_UP * self.plan.poll_seconds
        # A hold must stay while it may be covering a cluster.
        state.to_cancel = state.asked and not (state.cluster or state.unanswered)
        if state.cluster and terminate and self.plan.terminate_on_failure:
            state.to_terminate.append(state.cluster)
        elif state.cluster:
            state.failure += f" {state.cluster} was not terminated: a retry will reattach to it."
