"""Rules that turn records into alerts, and the outbox that delivers them."""
