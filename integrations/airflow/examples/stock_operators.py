"""Reserve, launch, wait and terminate, with only the Amazon provider's operators."""

import json
from datetime import timedelta
from pathlib import Path

from airflow import DAG
from airflow.providers.amazon.aws.operators.emr import (
    EmrCreateJobFlowOperator,
    EmrTerminateJobFlowOperator,
)
from airflow.providers.amazon.aws.operators.lambda_function import LambdaInvokeFunctionOperator
from airflow.providers.amazon.aws.sensors.emr import EmrJobFlowSensor

JOB_FLOW = json.loads(Path(__file__).with_name("job_flow.json").read_text())

with DAG("stock_operators", schedule=None):
    reserve = LambdaInvokeFunctionOperator(
        task_id="reserve",
        function_name="subnet-ledger-reserve",
        payload=json.dumps({"job_id": "{{ dag.dag_id }}/{{ run_id }}", "job_flow": JOB_FLOW}),
        retries=60,  # while there is no room, the retries are the wait
        retry_delay=timedelta(minutes=1),
    )
    launch = EmrCreateJobFlowOperator(
        task_id="launch",
        job_flow_overrides="{{ macros.json.loads(ti.xcom_pull(task_ids='reserve')).job_flow }}",
        emr_conn_id=None,  # the connection could add nodes that were not reserved
        retries=0,  # a retry would launch again on the same reservation
    )
    wait = EmrJobFlowSensor(task_id="wait", job_flow_id=launch.output, mode="reschedule")
    terminate = EmrTerminateJobFlowOperator(task_id="terminate", job_flow_id=launch.output)

    reserve >> launch >> wait >> terminate.as_teardown(setups=launch)
