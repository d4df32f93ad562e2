"""The pages. They only present: every read is in `decisions.queries`."""
