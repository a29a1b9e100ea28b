"""The DAGs that under_scheduler.py gives to a real Airflow scheduler."""

from airflow import DAG
from airflow.providers.amazon.aws.operators.emr import EmrAddStepsOperator
from airflow_provider_subnet_ledger.operators import EmrLaunchOperator
from airflow_provider_subnet_ledger.sensors import EmrAllStepsSensor
from job_flows import job_flow, step

# Airflow can fail a task whose trigger fires before the task's process has exited.
POLL = 15
DEFERRED = {"emr_conn_id": None, "deferrable": True, "waiter_delay": POLL}

with DAG("contending", schedule=None):
    EmrLaunchOperator.partial(task_id="launch", retries=1, **DEFERRED).expand(
        job_flow_overrides=[job_flow(18)] * 10
    )

with DAG("interrupted", schedule=None):
    for name in ("cleared", "failed"):
        EmrLaunchOperator(task_id=name, job_flow_overrides=job_flow(), **DEFERRED)

with DAG("relaunched", schedule=None):
    launch = EmrLaunchOperator(task_id="launch", job_flow_overrides=job_flow(), **DEFERRED)
    add = EmrAddStepsOperator(task_id="add", job_flow_id=launch.output, steps=[step("part")] * 60)
    EmrAllStepsSensor(
        task_id="watch",
        job_flow_id=launch.output,
        step_ids=add.output,
        deferrable=True,
        poke_interval=POLL,
    )
