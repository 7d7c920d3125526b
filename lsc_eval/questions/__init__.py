"""Tasks without lm-eval: their options, data and prompts."""
