"""The kubelet's labels and taints in an instance's user data. The rest may hold secrets and is dropped."""

import base64
import binascii
import re
import zlib

from decisions.cluster.nodes import Taint

_LARGEST_UNPACKED = 1 << 20
_LABELS = re.compile(r"""(?:--node-labels[= ]|\bNODE_LABELS=)\\?["']?([\w./=,-]+)""")
_TAINTS = re.compile(r"""(?:--register-with-taints[= ]|\bNODE_TAINTS=)\\?["']?([\w./=,:-]+)""")
_BOTTLEROCKET_TABLE = re.compile(r"^\[settings\.kubernetes\.node-(labels|taints)\]\s*$((?:\n(?!\[).*)*)", re.MULTILINE)
_BOTTLEROCKET_ENTRY = re.compile(r"""^[ \t]*["']?([\w./-]+)["']?[ \t]*=[ \t\[]*["']([\w.:-]*)["']""", re.MULTILINE)


def kubelet_settings(user_data: str) -> tuple[dict[str, str], tuple[Taint, ...]]:
    """From base64 user data: bootstrap scripts, nodeadm flags, eksctl's variables and Bottlerocket's TOML."""
    text = _unpack(user_data)
    labels = [entry for found in _LABELS.findall(text) for entry in found.split(",")]
    taints = [entry for found in _TAINTS.findall(text) for entry in found.split(",")]
    for table, body in _BOTTLEROCKET_TABLE.findall(text):
        (labels if table == "labels" else taints).extend(map("=".join, _BOTTLEROCKET_ENTRY.findall(body)))
    pairs = (entry.partition("=") for entry in labels if "=" in entry)
    return {key: value for key, _, value in pairs}, tuple(_taint(entry) for entry in taints if ":" in entry)


def user_data_for(labels: dict[str, str], taints: tuple[Taint, ...]) -> str:
    flags = [f"--node-labels={','.join(map('='.join, labels.items()))}"] if labels else []
    flags += [f"--register-with-taints={','.join(map(str, taints))}"] if taints else []
    return base64.b64encode(" ".join(flags).encode()).decode()


def _unpack(user_data: str) -> str:
    try:
        data = base64.b64decode(user_data)
        if data.startswith(b"\x1f\x8b"):
            data = zlib.decompressobj(wbits=31).decompress(data, _LARGEST_UNPACKED)
    except (binascii.Error, ValueError, zlib.error):
        return ""
    return data.decode(errors="replace")


def _taint(entry: str) -> Taint:
    pair, _, effect = entry.rpartition(":")
    key, _, value = pair.partition("=")
    return Taint(key, value, effect)
