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
    Reason step by step, and state the answer in words. Never mention an option by its letter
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
        First, plants capture light with the pigment chlorophyll. Next, chlorophyll lies inside the chloroplast. So the part that captures light energy is the chloroplast.
        The matching option is \boxed{C}.
    - question: |-
        The price of a good rises and nothing else changes. What usually happens to the quantity demanded?
        A. It falls
        B. It rises
        C. It stays the same
        D. It doubles
      answer: |-
        First, a higher price makes the good less attractive than others. Next, buyers can afford less of it. So the quantity demanded changes in one way: it falls.
        The matching option is \boxed{A}.
