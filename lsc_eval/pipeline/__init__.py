"""One way through for `run` and `select`: records in, scored selections out."""
