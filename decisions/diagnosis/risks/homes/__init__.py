"""One home for each risk, named after its code: `DOCS`, and `find`, which detects it and words it."""
