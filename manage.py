#!/usr/bin/env python
"""Django's own commands, for work on the checkout. Users run `whyscale`."""

import sys

from django.core.management import execute_from_command_line

from dashboard.bootstrap import setup_django
from decisions.cluster.errors import InputError

if __name__ == "__main__":
    try:
        setup_django()
    except InputError as error:
        sys.exit(f"whyscale: {error}")
    execute_from_command_line()
