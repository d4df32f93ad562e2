"""One module for each cause, named after its code: its facts, thresholds, summary, fixes, waiting and docs entry."""
