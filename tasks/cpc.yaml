include: _mrc.yaml
task: lsc_cpc
selectors: [cpc]
lsc:
  source: {rows: mrc}
  dataset: gsm8k
  variations: [cpc]
  exemplars: mgsm
  answer_format: number
  chat: false
