# Long-form training groups for summary tokens. The exemplars are model-written.
lsc:
  source:
    rows: mmlu
    hub: cais/mmlu
    configs: [all]
    split: validation
    local: mmlu
  answer_format: choice
  system: >-
    State the answer in words, in one or two sentences. Never mention an option by its letter
    while you explain. End with "The matching option is \boxed{LETTER}."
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
        The chloroplast captures light energy, because it holds the chlorophyll.
        The matching option is \boxed{C}.
    - question: |-
        The price of a good rises and nothing else changes. What usually happens to the quantity demanded?
        A. It falls
        B. It rises
        C. It stays the same
        D. It doubles
      answer: |-
        It falls, because people buy less of a good at a higher price.
        The matching option is \boxed{A}.
