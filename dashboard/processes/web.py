"""Gunicorn, on a listening socket that the parent passes by number."""

import sys
from pathlib import Path

from django.core.handlers.wsgi import WSGIHandler
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication

from dashboard.processes.supervisor import end_with_parent


class _Server(BaseApplication):  # type: ignore[misc]
    def load_config(self) -> None:
        options = {
            "bind": f"fd://{sys.argv[1]}",
            "workers": 2,
            "worker_class": "gthread",
            "threads": 6,
            "preload_app": True,
            "timeout": 120,
            "graceful_timeout": 3,
            "loglevel": "warning",
            "control_socket_disable": True,
            "worker_tmp_dir": "/dev/shm" if Path("/dev/shm").is_dir() else None,
        }
        for name, value in options.items():
            # Older versions have no control socket.
            if name in self.cfg.settings:
                self.cfg.set(name, value)

    def load(self) -> WSGIHandler:
        from dashboard.wsgi import application

        # Imports the views now, so that the first visitor does not wait for them.
        get_resolver().check()
        return application


if __name__ == "__main__":
    end_with_parent()
    _Server().run()
