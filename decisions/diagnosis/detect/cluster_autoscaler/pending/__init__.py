"""Why each pending pod has no node."""
