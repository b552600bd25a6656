"""Starts moto on loopback, with its functions run by our gateway and never in Docker."""

import copy
import json
import logging
import os
import sys
from urllib.request import ProxyHandler, Request, build_opener

from moto import settings
from moto.awslambda.models import LambdaFunction
from moto.events.models import Rule
from moto.server import main
from moto.stepfunctions.models import StateMachine

GATEWAY = f"http://127.0.0.1:{os.environ['MOTO_PORT']}"


def invoke_through_gateway(function, event):
    url = f"{GATEWAY}/2015-03-31/functions/{function.function_name}/invocations"
    with build_opener(ProxyHandler({})).open(Request(url, json.dumps(event).encode())) as reply:
        return reply.read().decode(), False, ""


LambdaFunction._invoke_lambda = invoke_through_gateway
# A custom resource sends its answer here. The default is Docker's name for the host.
settings.moto_server_host = lambda: "http://127.0.0.1"
# A second StartExecution would deep-copy a lock of the first, and fail.
StateMachine.__deepcopy__ = lambda machine, memo: copy.copy(machine)
# moto matches every event to the schedule's rule, and then fails, since it cannot deliver to a function.
Rule.send_to_targets = lambda rule, event, **options: None

logging.basicConfig(level=logging.WARNING, format="%(message)s")
logging.getLogger("werkzeug").setLevel(logging.ERROR)
main(["-H", "127.0.0.1", "-p", sys.argv[1]])
