"""Other tenants, clusters that never asked, shortages and observe mode."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.sandbox import wait_for

from .job_flows import fleets, groups, in_subnet, managed_scaling, short_form
from .steps import (
    ENDED,
    ROOM,
    bookings,
    failure,
    measure,
    operations,
    reserve,
    run,
    run_booked,
    terminate,
)

# Each with its worst case.
STRANGERS = [
    (short_form(4), 5),
    (fleets(8, 18, weight=4), 9),
    (fleets(4, 4, **managed_scaling("InstanceFleetUnits", 30)), 32),
    (groups(2, 1, task_max=20, primaries=3), 28),
    (groups(2, 1, **managed_scaling("Instances", 25)), 27),
    (groups(2, 1, **managed_scaling("VCPU", 80)), 14),
]


def test_a_request_waits_for_another_tenant_to_leave(sandbox):
    sandbox.set_tenant("subnet-0a", 200)
    assert measure(sandbox) == {
        "subnet_id": "subnet-0a",
        "total_capacity": 251,
        "used_ips": 0,
        "external_ips": 200,
        "free_ips": 47,
    }
    assert failure(reserve, sandbox, "sixty", ips=60).error_type == "NoCapacity"

    sandbox.set_tenant("subnet-0a", 0)
    measure(sandbox)

    assert reserve(sandbox, "sixty", ips=60)["status"] == "reserved"


def test_a_booked_cluster_s_nodes_are_not_counted_twice_and_cost_no_emr_call(sandbox):
    flow = reserve(sandbox, "room to grow", job_flow=short_form(10), ips=80)["job_flow"]
    run(sandbox, flow)

    assert measure(sandbox)["free_ips"] == ROOM - 80
    assert sandbox.calls("elasticmapreduce", caller="seed-capacity") == []
    assert len(sandbox.calls("DescribeSubnets")) == 1


@pytest.mark.parametrize("workers", [2, 40], ids=["nodes end", "nodes start"])
def test_a_resize_during_a_measurement_never_overstates_the_room(sandbox, workers):
    cluster = run(sandbox, reserve(sandbox, "job", job_flow=short_form(20), ips=80)["job_flow"])
    sandbox.set_tenant("subnet-0a", 50)
    sandbox.fault("DescribeSubnets", "hang")
    with ThreadPoolExecutor() as pool:
        measured = pool.submit(measure, sandbox)
        wait_for(lambda: sandbox.calls("DescribeSubnets"))
        sandbox.resize_cluster(cluster, "CORE", workers)
        sandbox.clear_faults()

    assert measured.result()["free_ips"] <= ROOM - 80 - 50
    assert measure(sandbox)["free_ips"] == ROOM - 80 - 50


def test_nodes_beyond_a_booking_are_external_until_they_have_drained(sandbox):
    cluster = run_booked(sandbox, "resized by hand", 4)
    sandbox.resize_cluster(cluster, "CORE", 30)
    assert measure(sandbox)["external_ips"] == 31 - 4

    sandbox.set_durations(draining=3600)
    sandbox.resize_cluster(cluster, "CORE", 2)

    assert measure(sandbox)["external_ips"] == 31 - 4


@pytest.mark.parametrize("events", ["on", "dropped"])
def test_clusters_that_never_asked_are_adopted_at_their_worst_case(sandbox, events):
    sandbox.set_events(events)
    sandbox.set_page_size(2)
    expected = {
        sandbox.emr.run_job_flow(**in_subnet(flow))["JobFlowId"]: ips for flow, ips in STRANGERS
    }
    for cluster in expected:
        sandbox.wait_for_state(cluster, "WAITING")
    sandbox.settle()
    if events == "dropped":
        measure(sandbox)
        measure(sandbox)

    assert bookings(sandbox) == expected


def test_with_adoption_off_a_cluster_that_never_asked_is_external(sandbox):
    sandbox.restart({"LEDGER_ADOPT": "false"})
    run(sandbox, in_subnet(short_form(9)))

    row = measure(sandbox)

    assert (row["used_ips"], row["external_ips"]) == (0, 9)


def launch_and_fail(sandbox, job_id):
    reply = sandbox.invoke("reserve", {"job_id": job_id, "job_flow": short_form(20)})
    cluster = sandbox.emr.run_job_flow(**reply["job_flow"])["JobFlowId"]
    sandbox.wait_for_state(cluster, *ENDED)
    sandbox.settle()
    return reply["subnet_id"]


def test_after_a_launch_dies_for_lack_of_addresses_the_retry_goes_elsewhere(sandbox):
    # The ledger has not measured this yet, so it takes the subnet for the best fit.
    sandbox.set_tenant("subnet-0a", 100)
    measure(sandbox)
    sandbox.set_tenant("subnet-0a", 245)

    assert launch_and_fail(sandbox, "unlucky") == "subnet-0a"

    assert bookings(sandbox) == {}
    assert sandbox.invoke("reserve", {"job_id": "unlucky", "ips": 21})["subnet_id"] != "subnet-0a"
    assert failure(reserve, sandbox, "only here", ips=1).error_type == "NoCapacity"


def test_a_task_fleet_that_finds_no_addresses_closes_the_subnet_for_the_cooldown(sandbox):
    sandbox.restart({"LEDGER_COOLDOWN_SECONDS": 7200})
    sandbox.set_tenant("subnet-0a", 230)
    before = int(time.time())

    cluster = run(sandbox, reserve(sandbox, "crawls", job_flow=fleets(4, 50))["job_flow"])

    assert before <= sandbox.ledger()["subnet-0a"]["CoolingUntil"] - 7200 <= time.time()
    assert failure(reserve, sandbox, "next", ips=1).error_type == "NoCapacity"
    assert bookings(sandbox) == {cluster: 56}


def test_a_bad_key_pair_closes_nothing(sandbox):
    sandbox.script_launches("bad_key_pair")

    subnet = launch_and_fail(sandbox, "misconfigured")

    assert reserve(sandbox, "next", ips=ROOM, subnets=[subnet])["status"] == "reserved"


def test_observe_mode_holds_nothing_and_refuses_nothing(sandbox):
    sandbox.restart({"LEDGER_MODE": "observe"})
    flow = fleets(4, 400)
    flow["Instances"]["Ec2SubnetIds"] = ["subnet-0a", "subnet-0b"]

    reply = sandbox.invoke("reserve", {"job_id": "too big", "job_flow": flow})

    assert (reply["status"], reply["ips"]) == ("observed", 406)
    assert reply["job_flow"]["Instances"] == flow["Instances"]
    assert reply["warnings"]
    assert "UpdateItem" not in operations(sandbox, "reserve")


def test_observe_mode_answers_even_when_dynamodb_hangs(sandbox):
    sandbox.restart({"LEDGER_MODE": "observe"}, timeout_seconds=3)
    sandbox.fault("dynamodb", "hang")

    reply = reserve(sandbox, "job", job_flow=short_form(3))

    assert reply["status"] == "observed"
    assert reply["warnings"]


def test_observe_mode_still_follows_clusters(sandbox):
    sandbox.restart({"LEDGER_MODE": "observe"})
    reply = sandbox.invoke("reserve", {"job_id": "job", "job_flow": in_subnet(short_form(9))})

    cluster = run(sandbox, reply["job_flow"])
    assert bookings(sandbox) == {cluster: 10}

    terminate(sandbox, cluster)
    assert bookings(sandbox) == {}
