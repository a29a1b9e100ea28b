"""Launch through the ledger, add sixty steps, and watch them all with one sensor."""

import json
from pathlib import Path

from airflow import DAG
from airflow.providers.amazon.aws.operators.emr import (
    EmrAddStepsOperator,
    EmrTerminateJobFlowOperator,
)
from airflow_provider_subnet_ledger.operators import EmrLaunchOperator
from airflow_provider_subnet_ledger.sensors import EmrAllStepsSensor

JOB_FLOW = json.loads(Path(__file__).with_name("job_flow.json").read_text())
JOB_FLOW["Instances"]["KeepJobFlowAliveWhenNoSteps"] = True
JOB_FLOW.update(Steps=[], StepConcurrencyLevel=10)

STEPS = [
    {
        "Name": f"part {part}",
        "ActionOnFailure": "CONTINUE",
        "HadoopJarStep": {"Jar": "command-runner.jar", "Args": ["spark-example", "SparkPi", "10"]},
    }
    for part in range(60)
]

with DAG("sixty_steps", schedule=None):
    launch = EmrLaunchOperator(
        task_id="launch",
        function_name="subnet-ledger-reserve",
        job_flow_overrides=JOB_FLOW,
        emr_conn_id=None,
        expected_minutes=30,
        deferrable=True,
    )
    add_steps = EmrAddStepsOperator(task_id="add_steps", job_flow_id=launch.output, steps=STEPS)
    watch = EmrAllStepsSensor(
        task_id="watch", job_flow_id=launch.output, step_ids=add_steps.output, deferrable=True
    )
    terminate = EmrTerminateJobFlowOperator(task_id="terminate", job_flow_id=launch.output)

    # With no setup task named, the teardown also runs after a launch that failed part-way.
    watch >> terminate.as_teardown()
