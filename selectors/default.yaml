# `auto`, and the LSC paper's selectors. An lm-eval generation task gains them by including this file.
# An optional selector is left out, with a notice, where the run lacks what it needs.
class: !function lsc_eval.harness.task.ConsensusTask
selectors:
  - vanilla
  - {name: sc, optional: true}
  - {name: wucs, optional: true}
  - {name: usc, optional: true}
  # In the paper a model reads its own responses.
  - {name: lsc, optional: true, bundled_reader: false}
  - {name: lsc_topk, optional: true, bundled_reader: false}
  - {name: lsc_phrase, optional: true, unless: lsc}
  - {name: lsc_sharp, optional: true}
  - {name: auto, optional: true}
