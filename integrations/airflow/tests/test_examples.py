"""The example DAGs as they are shipped, with only their pauses shortened."""

import runpy
from datetime import timedelta
from pathlib import Path

from harness import POLL, bookings, live, when

EXAMPLES = Path(__file__).parents[1] / "examples"


def load(name):
    names = runpy.run_path(str(EXAMPLES / f"{name}.py"))
    dag = names.get("dag") or names["launch"].dag
    for task in dag.tasks:
        task.retry_delay = timedelta(0)
        for pause in ("poke_interval", "waiter_delay"):
            if hasattr(task, pause):
                setattr(task, pause, POLL)
    return dag


def test_the_stock_operators_wait_launch_and_clean_up(run, sandbox):
    sandbox.reset({"subnet-0a": "10.0.0.0/26"})
    sandbox.invoke("reserve", {"job_id": "other", "ips": 55})
    with when(
        lambda: sandbox.ledger()["subnet-0a"].get("Tickets"),
        lambda: sandbox.invoke("release", {"job_id": "other"}),
    ):
        outcome = run(load("stock_operators"))

    assert {task.state for task in outcome.tasks.values()} == {"success"}
    assert "NoCapacity" in outcome["reserve"].errors[0]
    (cluster,) = sandbox.world()["clusters"].values()
    assert (cluster["state"], cluster["subnet"]) == ("TERMINATED", "subnet-0a")
    assert "subnet-ledger:booking" in cluster["tags"]
    assert bookings(sandbox) == {}


def test_the_stock_operators_do_not_reserve_again_after_a_shortage(run, sandbox):
    sandbox.script_launches("no_addresses")
    outcome = run(load("stock_operators"))
    assert (outcome.state, outcome["wait"].state) == ("failed", "failed")
    assert outcome["terminate"].state == "success"
    assert len(sandbox.calls("Invoke", caller="user")) == 1


def retry_loop():
    dag = load("stock_retry_loop")
    dag.task_dict["launch"].op_kwargs["poll_seconds"] = POLL
    return dag


def test_the_retry_loop_goes_elsewhere_after_a_shortage(run, sandbox):
    sandbox.script_launches("no_addresses")
    dag = retry_loop()
    dag.task_dict["launch"].pre_execute = lambda context: sandbox.settle()
    task = run(dag)["launch"]
    assert (task.state, task.tries) == ("success", 2)
    assert len({cluster["subnet"] for cluster in sandbox.world()["clusters"].values()}) == 2


def test_the_retry_loop_finds_its_cluster_after_a_lost_answer(run, sandbox):
    sandbox.plan_step("pi", None)
    sandbox.fault("RunJobFlow", "lose_reply", times=1)
    task = run(retry_loop())["launch"]
    assert (task.tries, live(sandbox)) == (2, [task.result])
    assert bookings(sandbox) == {task.result: 4}


def test_one_sensor_watches_sixty_steps(run, sandbox):
    sandbox.plan_step("part 59", 3)
    outcome = run(load("sixty_steps"))
    assert {task.state for task in outcome.tasks.values()} == {"success"}
    assert "60 completed" in outcome.log
    assert (live(sandbox), bookings(sandbox)) == ([], {})


def test_the_teardown_ends_a_cluster_whose_launch_failed(run, sandbox):
    sandbox.fault("DescribeCluster", "deny", caller="user", times=1)
    outcome = run(load("sixty_steps"))
    assert (outcome.state, outcome["launch"].state) == ("failed", "failed")
    assert list(sandbox.world()["clusters"]) == [outcome["launch"].result]
    assert live(sandbox) == []
