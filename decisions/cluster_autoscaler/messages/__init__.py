"""Log lines and events, parsed into typed messages."""
