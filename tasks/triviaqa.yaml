include: _base.yaml
task: lsc_triviaqa
lsc:
  source:
    rows: triviaqa
    hub: mandarjoshi/trivia_qa
    configs: [rc.wikipedia.nocontext]
    split: validation
    local: triviaqa
  max_questions: 1000
  answer_format: text
  system: >-
    Say briefly what you know about the question. End with "So the answer is \boxed{ANSWER}."
  exemplars:
    - question: |-
        Which strait separates Tasmania from mainland Australia?
      answer: |-
        Tasmania lies south of Victoria, and the water between them is named after George Bass.
        So the answer is \boxed{Bass Strait}.
    - question: |-
        Who composed the opera The Cunning Little Vixen?
      answer: |-
        The opera was first staged in Brno in 1924 and is by the Czech composer Leos Janacek.
        So the answer is \boxed{Leos Janacek}.
