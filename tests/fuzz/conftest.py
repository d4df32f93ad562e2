"""FUZZ_SECONDS gives each test that much CPU time in place of its few inputs. FUZZ_SEED is the first input's number."""

import os
import signal
import socket
import time
import traceback
from itertools import count
from random import Random

import pytest
from django.db import transaction

_HANG_SECONDS = 20


class Hang(BaseException):
    """Not an Exception, so that no handler in the product takes it."""


def _hang(*_):
    raise Hang


def _no_network(*_, **__):
    raise socket.gaierror("The fuzzer has no network.")


def _place(error):
    frames = traceback.extract_tb(error.__traceback__)
    own = [one for one in frames if "/decisions/" in one.filename or "/dashboard/" in one.filename] or frames
    return " < ".join(f"{'/'.join(one.filename.split('/')[-2:])}:{one.lineno}" for one in own[:-5:-1])


@pytest.fixture
def fuzz(db, monkeypatch, request):
    """Calls `attempt(random)` with one seed after another, undoes what it stored, and reports each fault once."""
    # An odd address in a channel or a cluster must lead nowhere.
    monkeypatch.setattr(socket, "getaddrinfo", _no_network)
    monkeypatch.setattr(socket.socket, "connect", _no_network)

    def run(attempt, inputs):
        first, seconds = int(os.environ.get("FUZZ_SEED", 0)), float(os.environ.get("FUZZ_SECONDS", 0))
        faults, end = {}, time.process_time() + seconds
        for done in count(1):
            seed = first + done - 1
            signal.setitimer(signal.ITIMER_VIRTUAL, _HANG_SECONDS)
            try:
                with transaction.atomic():
                    attempt(Random(seed))
                    transaction.set_rollback(True)
            except (Exception, Hang) as error:
                faults.setdefault(_place(error), f"FUZZ_SEED={seed} {type(error).__name__}: {str(error)[:160]!a}")
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            if time.process_time() > end if seconds else done == inputs:
                break
        print(f"{request.node.name}: {done} inputs")
        if faults:
            found = "\n".join(f"{fault}\n    at {place}" for place, fault in faults.items())
            pytest.fail(f"{len(faults)} faults in {done} inputs:\n{found}", pytrace=False)

    before = signal.signal(signal.SIGVTALRM, _hang)
    yield run
    signal.signal(signal.SIGVTALRM, before)
