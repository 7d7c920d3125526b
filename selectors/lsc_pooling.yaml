# The LSC paper's Figure 18. docs/papers.md says how to train these checkpoints.
class: !function lsc_eval.harness.task.ConsensusTask
selectors:
  - {name: lsc, label: lsc_mean, summary_tokens: tokens-6.safetensors}
  - {name: lsc, label: lsc_last, summary_tokens: tokens-last.safetensors}
