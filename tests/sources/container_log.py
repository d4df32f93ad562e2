"""A container's log, served by the rules of a kubelet."""

import json
from datetime import UTC, datetime, timedelta


class ContainerLog:
    def __init__(self, clock=lambda: datetime.now(UTC)):
        self.clock = clock
        self.current, self.previous, self.restarts = [], None, 0

    def write(self, *messages):
        for message in messages:
            at = self.clock()
            line = f"{at:%Y-%m-%dT%H:%M:%S.%f}000Z I{at:%m%d %H:%M:%S.%f}       1 static_autoscaler.go:1] {message}\n"
            self.current.append((at, line))

    def write_json(self, message, **keys):
        """As Karpenter does."""
        at = self.clock()
        record = {"level": "INFO", "time": f"{at:%Y-%m-%dT%H:%M:%S.%f}Z", "logger": "controller", "message": message}
        self.current.append((at, f"{at:%Y-%m-%dT%H:%M:%S.%f}000Z {json.dumps(record | keys)}\n"))

    def restart(self):
        self.previous, self.current, self.restarts = self.current, [], self.restarts + 1

    def rotate(self):
        self.current = []

    def answer(self, query):
        """The status and the body."""
        lines = self.previous if query.get("previous") == "true" else self.current
        if lines is None:
            return 400, "previous terminated container not found"
        if "sinceTime" in query:
            since = datetime.fromisoformat(query["sinceTime"])
        else:
            since = self.clock() - timedelta(seconds=int(query["sinceSeconds"]))
        return 200, "".join(line for at, line in lines[-int(query["tailLines"]) :] if at >= since)
