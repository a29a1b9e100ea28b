"""What differs between Airflow 2 and 3."""

from airflow import __version__

AIRFLOW_3 = not __version__.startswith("2.")

if AIRFLOW_3:
    from airflow.sdk import BaseOperator, BaseSensorOperator, Context
else:
    from airflow.models import BaseOperator
    from airflow.sensors.base import BaseSensorOperator
    from airflow.utils.context import Context

try:
    from airflow.sdk.exceptions import (
        AirflowException,
        AirflowFailException,
        AirflowNotFoundException,
        AirflowSensorTimeout,
    )
except ImportError:  # They moved during Airflow 3.
    from airflow.exceptions import (  # type: ignore[no-redef]
        AirflowException,
        AirflowFailException,
        AirflowNotFoundException,
        AirflowSensorTimeout,
    )

try:
    from airflow.sdk.configuration import conf
except ImportError:
    from airflow.configuration import conf

# Where Airflow keeps the address of its web interface.
BASE_URL_SECTION = "api" if AIRFLOW_3 else "webserver"

__all__ = [
    "BASE_URL_SECTION",
    "AirflowException",
    "AirflowFailException",
    "AirflowNotFoundException",
    "AirflowSensorTimeout",
    "BaseOperator",
    "BaseSensorOperator",
    "Context",
    "conf",
]
