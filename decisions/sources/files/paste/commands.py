"""The commands in a paste. They say which object the output below them is about."""

import re

from decisions.cluster.karpenter import KINDS
from decisions.sources.files.paste.draft import Context, Draft
from decisions.sources.files.paste.lines import is_prose

_TOOLS = r"(?:kubectl|kubecolor|k|oc|aws|az|gcloud|eksctl|kops|helm|stern|terraform|cat|curl|grep)"
_COMMAND = re.compile(rf"(?:(?P<prompt>.{{0,120}}?[$#%>\u276f\u279c\u2717])\s*|\s*){_TOOLS} +[\w./-]")
_BARE_PROMPT = re.compile(r"(?:PS .{1,100}>|\S{0,80}(?: \S{1,60})?[$\u276f]|\S+@\S+#|%)")
_NAMESPACE = re.compile(r"\s(?:-n|--namespace)[= ]\s*([a-z0-9-]+)")
_OBJECT = re.compile(r"\s(?:describe|get)\s+(pods?|po|nodes?|no|pvc?|cm|configmaps?)[\s/]+([a-z0-9][a-z0-9.-]*)")
_OF_KARPENTER = re.compile(r"\s(?:describe|get)\s+(\w{0,3}node(?:claim|pool|class))[\w.]*[\s/]+([a-z0-9][a-z0-9.-]*)")
_SELECTED_POD = re.compile(r"(?:involvedObject\.name=|--for[= ]pod/)([a-z0-9.-]+)")
_GROUP = re.compile(r"(?:auto-scaling-group,Values=|--auto-scaling-group-names?[= ])[\"']?([\w.-]+)")
_KINDS = {"po": "Pod", "no": "Node", "pv": "PersistentVolume", "cm": "ConfigMap", "co": "ConfigMap"}
_LONGEST = 2000


def is_command(line: str) -> bool:
    command = _COMMAND.match(line)
    if command is None:
        return len(line) < 200 and _BARE_PROMPT.fullmatch(line) is not None
    return bool(command["prompt"]) or not (is_prose(line) and line.endswith((".", "?")))


def read_command(draft: Draft, start: int) -> int:
    if not is_command(draft.lines[start]):
        return 0
    end = start + 1
    while end < len(draft.lines) and draft.lines[end - 1].endswith("\\"):
        end += 1
    command = " ".join(draft.lines[start:end])[:_LONGEST]
    context = draft.context = Context()
    if namespace := _NAMESPACE.search(command):
        context.namespace = namespace[1]
    if named := _OBJECT.search(_NAMESPACE.sub("", command)):
        context.kind, context.name = "PersistentVolumeClaim" if named[1] == "pvc" else _KINDS[named[1][:2]], named[2]
    elif (named := _OF_KARPENTER.search(command)) and named[1] in KINDS:
        context.kind, context.name = KINDS[named[1]], named[2]
    elif selected := _SELECTED_POD.search(command):
        context.kind, context.name = "Pod", selected[1]
    if group := _GROUP.search(command):
        context.group = group[1]
    return end - start
