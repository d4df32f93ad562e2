"""The verdicts that words alone support, for pods, nodes and scale-ups that cannot be re-run."""
