# LSC at several temperatures of its weighted mean. The paper's is 0.5.
class: !function lsc_eval.harness.task.ConsensusTask
selectors:
  - {name: lsc, label: tau=0.02, temperature: 0.02}
  - {name: lsc, label: tau=0.05, temperature: 0.05}
  - {name: lsc, label: tau=0.1, temperature: 0.1}
  - {name: lsc, label: tau=0.2, temperature: 0.2}
  - {name: lsc, label: tau=0.5, temperature: 0.5}
  - {name: lsc, label: tau=1.0, temperature: 1.0}
  - {name: lsc, label: tau=2.0, temperature: 2.0}
