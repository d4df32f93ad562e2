"""The long-running processes that the commands start, and their supervisor."""
