# The selectors that need no model.
class: !function lsc_eval.harness.task.ConsensusTask
selectors: [vanilla, {name: sc, optional: true}, ucs, modex]
