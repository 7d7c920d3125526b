include: _mrc.yaml
task: lsc_clc
selectors: [clc]
lsc:
  source: {rows: mrc}
  variations: [clc]
  exemplars: mgsm
  answer_format: number
  chat: false
