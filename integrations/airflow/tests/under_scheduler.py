"""Deferred tasks under a real scheduler and triggerer. Slow, so pytest takes it only by name."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from airflow.models.dag import DagModel
from airflow.models.taskinstance import TaskInstance
from airflow.utils.session import create_session
from airflow_provider_subnet_ledger._compat import AIRFLOW_3
from harness import clear, live, outcome_of
from job_flows import PASSWORD

HERE = Path(__file__).parent
HOME = Path(os.environ["AIRFLOW_HOME"])
AIRFLOW = Path(sys.executable).with_name("airflow")


def eventually(condition, what):
    """Polls slowly, since Airflow's processes share one SQLite file with this one."""
    deadline = time.monotonic() + 900
    while not condition():
        assert time.monotonic() < deadline, f"Waited too long for {what}"
        time.sleep(1)


@contextmanager
def service(env, *command):
    with (HOME / f"{command[0]}.log").open("w") as log:
        process = subprocess.Popen(
            [AIRFLOW, *command], env=env, stdout=log, stderr=log, start_new_session=True
        )
        try:
            yield
        finally:
            # Airflow 2's DAG processor leaves the group, so only its scheduler can end it.
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(60)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.fixture(scope="module")
def trigger(database, server):
    """Starts Airflow, and gives a function that starts a run of a DAG."""
    shutil.copy(HERE / "scheduled_dags.py", HOME / "dags")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    env = {
        **os.environ,
        "PATH": f"{AIRFLOW.parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(HERE),
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
        "AIRFLOW__CORE__PARALLELISM": "3",
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://127.0.0.1:{port}/execution/",
        "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(64),
    }
    commands = [("scheduler", "--skip-serve-logs"), ("triggerer", "--skip-serve-logs")]
    if AIRFLOW_3:
        api = ("api-server", "--apps=execution", "--host=127.0.0.1", f"--port={port}")
        commands += [api, ("dag-processor",)]

    def is_ready():
        with create_session() as session, socket.socket() as probe:
            listening = not AIRFLOW_3 or probe.connect_ex(("127.0.0.1", port)) == 0
            return listening and session.query(DagModel).count() == 3

    def start(dag_id):
        command = [AIRFLOW, "dags", "trigger", dag_id]
        subprocess.run(command, env=env, check=True, capture_output=True)

    with ExitStack() as services:
        for command in commands:
            services.enter_context(service(env, *command))
        eventually(is_ready, "Airflow to start")
        yield start


def finished(dag_id):
    return outcome_of(dag_id).state in ("success", "failed")


def test_a_relaunch_and_sixty_steps_go_through_the_triggerer(trigger, sandbox):
    sandbox.script_launches("no_addresses")
    sandbox.set_durations(step=1)
    trigger("relaunched")
    eventually(lambda: finished("relaunched"), "the run to end")

    outcome = outcome_of("relaunched")
    assert {(task.state, task.tries) for task in outcome.tasks.values()} == {("success", 1)}
    assert len(sandbox.world()["clusters"]) == 2
    assert live(sandbox) == [outcome["launch"].result]
    logs = "".join(path.read_text() for path in HOME.rglob("*.log"))
    assert "60 completed" in logs
    assert PASSWORD not in logs


def test_a_clear_reattaches_and_a_failure_terminates_where_airflow_allows(trigger, sandbox):
    def is_deferred(name, tries):
        task = outcome_of("interrupted")[name]
        return (task.state, task.tries) == ("deferred", tries)

    sandbox.set_durations(starting=3600)
    trigger("interrupted")
    eventually(lambda: is_deferred("cleared", 1) and is_deferred("failed", 1), "both to defer")
    before = outcome_of("interrupted")
    clusters = {task.result for task in before.tasks.values()}

    def are_watched():
        calls = sandbox.calls("DescribeCluster", caller="user")
        return clusters <= {call.request["ClusterId"] for call in calls}

    eventually(are_watched, "both triggers to run")
    clear("interrupted", "cleared")
    with create_session() as session:
        failed = session.query(TaskInstance).filter_by(task_id="failed").one()
        failed.set_state("failed", session=session)
    eventually(lambda: is_deferred("cleared", 2), "the second try")

    assert outcome_of("interrupted")["cleared"].result == before["cleared"].result
    left = {before["cleared"].result} if AIRFLOW_3 else clusters
    eventually(lambda: set(live(sandbox)) == left, f"only {left} to be left")
    sandbox.emr.terminate_job_flows(JobFlowIds=list(left))
    eventually(lambda: finished("interrupted"), "the run to end")


def test_ten_launches_contend_for_room_that_fits_three(trigger, sandbox):
    sandbox.reset({"subnet-0a": "10.0.0.0/26"})
    trigger("contending")
    eventually(lambda: len(sandbox.ledger()["subnet-0a"].get("Tickets", ())) == 7, "seven to wait")
    assert len(live(sandbox)) == 3

    def end_clusters_that_are_up():
        up = {t.result for t in outcome_of("contending").tasks.values() if t.state == "success"}
        running = live(sandbox)
        assert len(running) <= 3
        if done := up.intersection(running):
            sandbox.emr.terminate_job_flows(JobFlowIds=list(done))
        return finished("contending")

    eventually(end_clusters_that_are_up, "the run to end")
    tasks = outcome_of("contending").tasks.values()
    assert [(task.state, task.tries) for task in tasks] == [("success", 1)] * 10
    assert len({task.result for task in tasks}) == len(sandbox.calls("RunJobFlow")) == 10
