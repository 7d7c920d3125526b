"""`python -m lsc_eval`, which is also what `accelerate launch -m` needs."""

from lsc_eval.cli import main

main()
