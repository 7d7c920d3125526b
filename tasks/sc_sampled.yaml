# For the MRC paper's Figure 5, self-consistency: 32 responses to the plain English prompt.
include: _mrc.yaml
task: lsc_sc_sampled
selectors: [sc]
generation_kwargs: {do_sample: true, temperature: 0.6, top_k: 40, max_gen_toks: 1024, until: []}
lsc:
  source: {rows: mrc}
  variations: [clc]
  languages: [en]
  samples_per_path: 32
  exemplars: mgsm
  answer_format: number
  chat: false
