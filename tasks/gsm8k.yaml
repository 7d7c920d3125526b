include: _base.yaml
task: lsc_gsm8k
lsc:
  source:
    rows: gsm8k
    hub: openai/gsm8k
    configs: [main]
    split: test
    local: gsm8k
  max_questions: 1000
  answer_format: number
  system: >-
    Solve the problem step by step. End with "So the answer is \boxed{NUMBER}."
  exemplars:
    - question: |-
        A baker fills 6 trays with 12 rolls each. She sells 45 rolls in the morning and 19 in the afternoon. How many rolls are left?
      answer: |-
        She bakes 6 * 12 = 72 rolls.
        She sells 45 + 19 = 64 rolls.
        That leaves 72 - 64 = 8 rolls.
        So the answer is \boxed{8}.
    - question: |-
        Omar earns $14 an hour and works 5 hours a day. He saves half of his pay. How much does he save in 4 days?
      answer: |-
        He earns 14 * 5 = 70 dollars a day.
        In 4 days he earns 70 * 4 = 280 dollars.
        Half of that is 280 / 2 = 140 dollars.
        So the answer is \boxed{140}.
