# What every task here shares. A task's own definition is under `lsc:` (docs/tasks.md).
# All exemplars in this folder are model-written.
include: ../selectors/default.yaml
class: !function lsc_eval.harness.task.BenchmarkTask
output_type: generate_until
generation_kwargs:
  do_sample: true
  temperature: 0.9
  top_p: 0.95
  top_k: 0
  until: []
metadata:
  version: 1
