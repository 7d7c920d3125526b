include: _base.yaml
task: lsc_cnn_dailymail
lsc:
  source:
    rows: cnn_dailymail
    hub: abisee/cnn_dailymail
    configs: [3.0.0]
    split: test
    local: cnn_dailymail
    shuffle: false
  max_questions: 1000
  answer_format: none
  metrics: [rouge, bertscore]
  judges: [consistency]
  system: >-
    Summarise the news article concisely, in two or three short sentences.
  prompt: |-
    Article: {{ question }}

    Summarise the article.
  exemplars:
    - question: |-
        Article: A harbour town reopened its swing bridge on Monday after eleven months of repairs. Engineers replaced the turning gear, which had failed twice in a year. The work cost 4 million pounds, a third more than planned. Shop owners said the closure had halved their trade, and the council has offered them lower rates until spring.

        Summarise the article.
      answer: |-
        A harbour town's swing bridge reopened after eleven months of repairs costing 4 million pounds. Shops that lost trade will pay lower rates until spring.
    - question: |-
        Article: Two hikers who had been missing since Saturday were found alive in a mountain hut, rescuers said. The pair lost the trail in fog and their phones went flat. A helicopter crew saw smoke from the hut's chimney on Tuesday morning. Both were treated for mild hypothermia and have gone home.

        Summarise the article.
      answer: |-
        Two hikers missing for three days were found alive in a mountain hut. A helicopter crew saw their smoke. Both had mild hypothermia.
