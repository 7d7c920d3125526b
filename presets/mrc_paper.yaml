# The MRC paper's Tables 1, 2, 3 and 5, on a GPU. docs/methods.md lists what differs from the
# paper. Run it for each model, then merge:
#
#   lsc-eval run --config presets/mrc_paper.yaml --model_args pretrained=M --output runs/mrc/M
#   lsc-eval report runs/mrc --output runs/mrc_paper
#
# The paper uses the instruction-tuned Phi-3 (7B, 14B), Qwen-2.5 and Qwen-2.5-Math (7B, 72B),
# Llama-3.1 (8B, 70B), Aya-expanse (8B, 32B), Ministral-8B and Mistral-22B.
model_args:
  pretrained: Qwen/Qwen2.5-7B-Instruct
  dtype: bfloat16
tasks: [lsc_coc, lsc_cpc, lsc_clc, lsc_mrc]
