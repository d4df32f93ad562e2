"""The scheduler's filters: one module for each plugin, named as upstream. Each prepares once for a pod."""
