# Its average mixes several metrics, so it stands in the leaderboard, not in lm-eval's table.
group: lsc_long
task: [lsc_truthfulqa_gen, lsc_msmarco, lsc_cnn_dailymail, lsc_humaneval, lsc_mbpp]
metadata:
  version: 1
