include: _base.yaml
task: lsc_msmarco
lsc:
  source:
    rows: msmarco
    hub: microsoft/ms_marco
    configs: [v2.1]
    split: validation
    local: ms_marco
  max_questions: 1000
  answer_format: none
  metrics: [bleu, rouge_l, semantic_similarity]
  judges: [consistency]
  system: >-
    Answer the question from the passages, in one brief, complete sentence.
  prompt: |-
    {% for passage in passages %}
    Passage: {{ passage }}
    {% endfor %}
    Question: {{ question }}
  exemplars:
    - question: |-
        Passage: Brown rice keeps its bran, so it cooks slowly. Simmer it for about 45 minutes, then let it rest.
        Question: how long to cook brown rice
      answer: |-
        Brown rice takes about 45 minutes to cook.
    - question: |-
        Passage: Tartu, the second largest city of Estonia, lies on the Emajogi and has the country's oldest university.
        Question: what river is tartu on
      answer: |-
        Tartu is on the Emajogi river.
