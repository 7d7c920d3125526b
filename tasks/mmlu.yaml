include: _base.yaml
task: lsc_mmlu
lsc:
  source:
    rows: mmlu
    hub: cais/mmlu
    configs: [all]
    split: test
    local: mmlu
  max_questions: 1000
  answer_format: choice
  system: >-
    Explain briefly which option is right. End with "So the answer is \boxed{LETTER}."
  prompt: |-
    {{ question }}
    {% for letter, choice in choices %}
    {{ letter }}. {{ choice }}
    {% endfor %}
  exemplars:
    - question: |-
        Which part of a plant cell captures light energy?
        A. The nucleus
        B. The vacuole
        C. The chloroplast
        D. The cell wall
      answer: |-
        Light is absorbed by chlorophyll, which lies in the chloroplast. That is option C.
        So the answer is \boxed{C}.
    - question: |-
        The price of a good rises and nothing else changes. What usually happens to the quantity demanded?
        A. It falls
        B. It rises
        C. It stays the same
        D. It doubles
      answer: |-
        By the law of demand, people buy less at a higher price, so the quantity falls. That is option A.
        So the answer is \boxed{A}.
