from django.core.handlers.wsgi import WSGIHandler

from dashboard.bootstrap import setup_django

setup_django()
application = WSGIHandler()
