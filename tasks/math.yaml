include: _base.yaml
task: lsc_math
lsc:
  source:
    rows: math
    hub: EleutherAI/hendrycks_math
    configs: [algebra, counting_and_probability, geometry, intermediate_algebra, number_theory,
      prealgebra, precalculus]
    split: test
    local: math
  max_questions: 1000
  answer_format: math
  system: >-
    Solve the problem step by step. End with "So the answer is \boxed{ANSWER}."
  exemplars:
    - question: |-
        If $3x + 7 = 22$, what is $x^2 - 1$?
      answer: |-
        Subtracting 7 gives $3x = 15$, so $x = 5$.
        Then $x^2 - 1 = 25 - 1 = 24$.
        So the answer is \boxed{24}.
    - question: |-
        A bag holds 4 red and 6 blue marbles. Two are drawn without replacement. What is the probability that both are red?
      answer: |-
        The first is red with probability $\frac{4}{10}$, and then the second with probability $\frac{3}{9}$.
        The product is $\frac{12}{90} = \frac{2}{15}$.
        So the answer is \boxed{\frac{2}{15}}.
