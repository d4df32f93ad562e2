"""A fix that changes a field of one object, where no cause's home has the advice."""

import json
from typing import Any

from decisions.cluster.managers import manager_of
from decisions.cluster.wire import Resource
from decisions.diagnosis.detection import Advice
from decisions.diagnosis.verdict import Fix
from decisions.diagnosis.wording.fixes import fix_of
from decisions.diagnosis.wording.kubectl import fixes_in_context
from decisions.diagnosis.wording_context import PodRef, WordingContext


def spec_fix(
    summary: str, kind: str, item: Resource, spec: dict[str, Any], nodes: int | None, context: WordingContext
) -> Fix:
    """`nodes` is as in Advice."""
    patch = json.dumps({"spec": spec}, separators=(",", ":"))
    command = PodRef(item.namespace).kubectl("patch", kind, item.name, "--type=merge", "-p", patch)
    advice = Advice(summary, command=command, nodes=nodes, manager=manager_of(item.metadata))
    return fixes_in_context([fix_of(advice, None, context)], context.kube_context)[0]
