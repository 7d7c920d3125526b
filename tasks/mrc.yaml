include: _mrc.yaml
task: lsc_mrc
selectors: [coc, cpc, clc, mrc]
lsc:
  source: {rows: mrc}
  languages: [en, de, es, fr, ja, ru, th, zh]
  variations: [coc, cpc, clc]
  exemplars: mgsm
  answer_format: number
  chat: false
