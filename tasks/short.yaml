group: lsc_short
task: [lsc_gsm8k, lsc_math, lsc_triviaqa, lsc_mmlu, lsc_commonsense_qa, lsc_truthfulqa_mc1]
aggregate_metric_list:
  - {metric: exact_match, aggregation: mean, weight_by_size: false}
metadata:
  version: 1
