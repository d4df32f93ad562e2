"""Tags and filters that every template has, with no `{% load %}`."""
