"""The pages and the API for alerts, rules, channels and silences."""
