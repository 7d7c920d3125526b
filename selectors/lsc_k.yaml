# The LSC paper's Figure 17. docs/papers.md says how to train these checkpoints.
class: !function lsc_eval.harness.task.ConsensusTask
selectors:
  - {name: lsc, label: K=1, summary_tokens: tokens-1.safetensors}
  - {name: lsc, label: K=2, summary_tokens: tokens-2.safetensors}
  - {name: lsc, label: K=4, summary_tokens: tokens-4.safetensors}
  - {name: lsc, label: K=6, summary_tokens: tokens-6.safetensors}
  - {name: lsc, label: K=8, summary_tokens: tokens-8.safetensors}
  - {name: lsc, label: K=10, summary_tokens: tokens-10.safetensors}
