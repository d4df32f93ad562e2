"""Each scale-up and scale-down once: its three counts, why this group, its burst and its outcome."""
