# For the MRC paper's Figure 5, CLC with sampling: 32 responses, four in each voting language.
include: _mrc.yaml
task: lsc_clc_sampled
selectors: [clc]
generation_kwargs: {do_sample: true, temperature: 0.6, top_k: 40, max_gen_toks: 1024, until: []}
lsc:
  source: {rows: mrc}
  variations: [clc]
  languages: [en, de, es, fr, ja, ru, th, zh]
  samples_per_path: 4
  exemplars: mgsm
  answer_format: number
  chat: false
