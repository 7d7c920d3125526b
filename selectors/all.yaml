# Every selector, except those that run code, pay a judge, are slow without a GPU or serve only JSON.
# "*" stands for the ones that are not named here. Each is left out where it cannot run.
class: !function lsc_eval.harness.task.ConsensusTask
selectors: [vanilla, {name: sc, optional: true}, "*"]
