include: _mrc.yaml
task: lsc_coc
selectors: [coc]
lsc:
  source: {rows: mrc}
  dataset: gsm8k
  variations: [coc]
  exemplars: mgsm
  answer_format: number
  chat: false
