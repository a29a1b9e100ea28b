"""A function under `cargo lambda watch` alone, as a Rust developer would run it."""

import json
import os
import socket
import subprocess
import urllib.request
from contextlib import contextmanager

from support.sandbox import BINARIES, ROOT, TABLE, wait_for


@contextmanager
def running(command, env):
    with subprocess.Popen(command, cwd=ROOT, env=env, stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_reserve_works_although_cargo_lambda_s_deadline_is_in_1970(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    watch = ["lambda", "watch", "--only-lambda-apis", "-A", "127.0.0.1", "-P", str(port)]
    settings = {
        "LEDGER_TABLE": TABLE,
        "AWS_LAMBDA_RUNTIME_API": f"{url}/.rt/reserve",
        "AWS_LAMBDA_FUNCTION_NAME": "reserve",
        "AWS_LAMBDA_FUNCTION_VERSION": "1",
        "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "256",
    }

    with running([ROOT / ".tools/venv/bin/cargo-lambda", *watch], {**os.environ, **sandbox.env}):
        wait_for(lambda: is_listening(port))
        with running([BINARIES / "reserve"], {**sandbox.env, **settings}):
            invoke = f"{url}/2015-03-31/functions/reserve/invocations"
            with urllib.request.urlopen(invoke, b'{"job_id": "j", "ips": 1}', timeout=60) as reply:
                assert json.load(reply)["status"] == "reserved"
