# The LSC paper's Tables 6 and 13: other embeddings under the same rule.
class: !function lsc_eval.harness.task.ConsensusTask
selectors: [vanilla, lsc, eos, eos_predicted, eos_repeated, sbert]
