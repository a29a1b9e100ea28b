"""Every listing is read to its last page. Adoption's tests page through fleets and groups."""

from .job_flows import short_form
from .steps import ROOM, bookings, measure, reserve, run


def test_reserve_reads_every_page_of_the_table(sandbox):
    sandbox.set_page_size(1)

    replies = [sandbox.invoke("reserve", {"job_id": job, "ips": ROOM}) for job in "xyz"]

    assert len({reply["subnet_id"] for reply in replies}) == 3
    assert any("ExclusiveStartKey" in call.request for call in sandbox.calls("Scan"))


def test_a_measurement_reads_every_page_of_subnets_and_nodes(sandbox):
    run(sandbox, reserve(sandbox, "job", job_flow=short_form(9))["job_flow"])
    sandbox.set_tenant("subnet-0c", 7)
    sandbox.set_page_size(2)

    assert measure(sandbox)["external_ips"] == 0
    assert sandbox.ledger()["subnet-0c"]["ExternalIPs"] == 7
    for listing in ("DescribeSubnets", "DescribeInstances"):
        assert any("NextToken" in call.request for call in sandbox.calls(listing))


def test_a_look_for_a_hold_s_cluster_reads_every_page_of_clusters(sandbox):
    sandbox.set_events("dropped")
    sandbox.set_page_size(1)
    flows = {job: reserve(sandbox, job, job_flow=short_form(3))["job_flow"] for job in "xyz"}
    clusters = {job: sandbox.emr.run_job_flow(**flow)["JobFlowId"] for job, flow in flows.items()}

    assert sandbox.invoke("release", {"job_id": "y"})["released_ips"] == 0

    assert bookings(sandbox)[clusters["y"]] == 4
    assert any("Marker" in call.request for call in sandbox.calls("ListClusters"))
