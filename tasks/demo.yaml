# A few model-written questions, short and long, that need no data set and no key.
include: _base.yaml
task: lsc_demo
generation_kwargs:
  do_sample: true
  temperature: 0.9
  top_p: 0.95
  max_gen_toks: 128
  until: []
lsc:
  source: {rows: demo}
  metrics: [exact_match, rouge_l]
  system: Answer briefly. If the answer is a number or a name, end with "So the answer is \boxed{ANSWER}."
  exemplars:
    - question: A shelf holds 3 rows of 7 jars. Mia takes 5 jars. How many are left?
      answer: There are 3 * 7 = 21 jars, and 21 - 5 = 16. So the answer is \boxed{16}.
    - question: Why does ice float on water?
      answer: Water expands when it freezes, so ice is less dense than the liquid.
    - question: Which planet is nearest to the Sun?
      answer: The innermost planet is Mercury. So the answer is \boxed{Mercury}.
