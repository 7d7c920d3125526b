# Your own questions: --metadata '{"data": "questions.csv", "answer_format": "number"}'
include: [_base.yaml, _rewriting.yaml]
task: lsc_custom
lsc:
  source: {rows: custom}
