"""The only code that imports lm_eval."""
