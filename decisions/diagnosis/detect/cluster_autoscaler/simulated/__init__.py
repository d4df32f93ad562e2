"""Why a pod does not fit a template, by simulation: one module for each scheduler filter or template fault."""
