# CPC's instructions. LABEL stands for the task's answer label. The exemplars are model-written
# rewrites of MGSM's first four; lsc_custom takes a `rewrite` from each of its own exemplars.
rewriting:
  rewrite: Restate each question so that it is easier to solve. Keep every fact. Do not solve it.
  rewrite_and_solve: >-
    Restate each question so that it is easier to solve, keeping every fact. Then write "LABEL" on a
    new line and solve it.
  label: "Restated:"
  exemplars:
    - Roger starts with 5 tennis balls and adds 2 cans with 3 balls in each. What is his total?
    - A room starts with 9 computers and gains 5 a day for 4 days. What is the total?
    - Two sisters have 32 and 42 chocolates, and together they eat 35. How many remain?
    - Shawn starts with 5 toys and gets 2 from his mom and 2 from his dad. What is his total?
