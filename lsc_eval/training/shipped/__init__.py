"""Making the weights that ship in the package, from public data under LSC_EVAL_DATA."""
