# What MRC's tasks share: greedy plain completion, with four of MGSM's exemplars.
include: [_base.yaml, _rewriting.yaml]
generation_kwargs:
  do_sample: true
  temperature: 0
  max_gen_toks: 1024
  until: []
