include: _base.yaml
task: lsc_commonsense_qa
lsc:
  source:
    rows: commonsense_qa
    hub: tau/commonsense_qa
    configs: [default]
    split: validation
    local: commonsense_qa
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
        Where would you put wet boots so that they dry overnight?
        A. freezer
        B. bathtub
        C. garden
        D. by the heater
        E. suitcase
      answer: |-
        Boots dry fastest in a warm place, so they belong by the heater. That is option D.
        So the answer is \boxed{D}.
    - question: |-
        What does a person probably feel after missing the last bus home?
        A. pride
        B. frustration
        C. hunger
        D. curiosity
        E. relief
      answer: |-
        Being left without a way home is annoying, which causes frustration. That is option B.
        So the answer is \boxed{B}.
