# Source: "Multidimensional Consistency Improves Reasoning in Language Models", Tables 1, 2, 3 and 5.
# All figures are percentages. The paper names no hub ids, so these are our reading of its names.
# The tasks stand for Tables 1, 2, 3 and 5 in this order. `plain` is English, in the first order.
microsoft/Phi-3-small-128k-instruct:
  lsc_cpc: {plain: 88.2, rws: 84.5, q_rws: 87.0, rts_q: 84.8, rts: 88.1, cpc: 90.0}
  lsc_clc: {bn: 14.8, de: 77.6, plain: 89.2, es: 85.2, fr: 80.4, ja: 64.8, ru: 74.4, sw: 14.0, te: 5.2, th: 18.8, zh: 76.0, clc: 91.2}
  lsc_mrc: {coc: 92.4, cpc: 92.0, clc: 91.2, mrc: 94.4}
  lsc_coc: {plain: 88.5, order2: 88.8, order3: 88.6, order4: 88.9, order5: 87.3, order6: 89.8, order7: 88.4, order8: 88.2, coc: 89.8}
Qwen/Qwen2.5-7B-Instruct:
  lsc_cpc: {plain: 88.3, rws: 86.0, q_rws: 89.8, rts_q: 86.3, rts: 90.1, cpc: 92.0}
  lsc_clc: {bn: 67.2, de: 72.4, plain: 91.6, es: 82.8, fr: 72.0, ja: 64.8, ru: 70.8, sw: 16.4, te: 29.2, th: 75.6, zh: 74.0, clc: 92.8}
  lsc_mrc: {coc: 92.0, cpc: 93.2, clc: 92.8, mrc: 93.6}
  lsc_coc: {plain: 88.3, order2: 87.0, order3: 87.6, order4: 88.0, order5: 88.0, order6: 87.8, order7: 88.5, order8: 88.2, coc: 90.5}
Qwen/Qwen2.5-Math-7B-Instruct:
  lsc_cpc: {plain: 90.0, rws: 87.6, q_rws: 91.1, rts_q: 89.1, rts: 92.3, cpc: 94.1}
  lsc_clc: {bn: 16.8, de: 76.8, plain: 92.8, es: 82.0, fr: 76.8, ja: 61.6, ru: 78.8, sw: 4.0, te: 5.6, th: 51.2, zh: 85.6, clc: 93.6}
  lsc_mrc: {coc: 94.4, cpc: 94.8, clc: 93.6, mrc: 96.0}
  lsc_coc: {plain: 90.0, order2: 89.7, order3: 91.3, order4: 92.3, order5: 91.5, order6: 90.5, order7: 90.8, order8: 91.0, coc: 92.6}
meta-llama/Llama-3.1-8B-Instruct:
  lsc_cpc: {plain: 79.7, rws: 73.9, q_rws: 78.2, rts_q: 77.9, rts: 81.2, cpc: 83.8}
  lsc_clc: {bn: 57.6, de: 64.4, plain: 80.8, es: 73.6, fr: 63.6, ja: 52.4, ru: 68.0, sw: 55.6, te: 49.6, th: 58.8, zh: 63.6, clc: 78.8}
  lsc_mrc: {coc: 80.8, cpc: 85.6, clc: 78.8, mrc: 84.4}
  lsc_coc: {plain: 79.7, order2: 78.8, order3: 79.0, order4: 79.0, order5: 80.1, order6: 79.1, order7: 77.8, order8: 78.7, coc: 80.1}
CohereLabs/aya-expanse-8b:
  lsc_cpc: {plain: 76.7, rws: 73.5, q_rws: 77.9, rts_q: 73.5, rts: 78.2, cpc: 82.4}
  lsc_clc: {bn: 29.2, de: 70.4, plain: 77.2, es: 74.8, fr: 66.8, ja: 60.4, ru: 72.0, sw: 11.6, te: 6.4, th: 22.8, zh: 67.2, clc: 82.0}
  lsc_mrc: {coc: 78.4, cpc: 85.2, clc: 82.0, mrc: 83.6}
  lsc_coc: {plain: 76.7, order2: 77.3, order3: 78.2, order4: 76.6, order5: 76.9, order6: 77.6, order7: 77.3, order8: 77.4, coc: 78.2}
mistralai/Ministral-8B-Instruct-2410:
  lsc_cpc: {plain: 81.2, rws: 78.7, q_rws: 83.0, rts_q: 78.9, rts: 84.0, cpc: 84.7}
  lsc_clc: {bn: 50.4, de: 68.0, plain: 85.6, es: 76.4, fr: 69.6, ja: 54.0, ru: 70.8, sw: 27.6, te: 36.4, th: 53.2, zh: 64.4, clc: 84.0}
  lsc_mrc: {coc: 84.4, cpc: 86.8, clc: 84.0, mrc: 87.2}
  lsc_coc: {plain: 81.2, order2: 81.4, order3: 80.9, order4: 81.4, order5: 80.9, order6: 81.3, order7: 81.4, order8: 81.6, coc: 82.3}
microsoft/Phi-3-medium-128k-instruct:
  lsc_cpc: {plain: 89.2, rws: 86.4, q_rws: 89.2, rts_q: 86.9, rts: 89.8, cpc: 90.2}
  lsc_clc: {bn: 14.8, de: 76.0, plain: 88.0, es: 87.6, fr: 76.8, ja: 72.8, ru: 80.8, sw: 18.4, te: 5.6, th: 12.8, zh: 77.6, clc: 90.0}
  lsc_mrc: {coc: 92.0, cpc: 92.0, clc: 90.0, mrc: 93.2}
  lsc_coc: {plain: 89.2, order2: 88.9, order3: 88.6, order4: 88.3, order5: 88.9, order6: 89.0, order7: 89.1, order8: 88.9, coc: 89.9}
mistralai/Mistral-Small-Instruct-2409:
  lsc_cpc: {plain: 85.8, rws: 83.1, q_rws: 85.7, rts_q: 84.8, rts: 88.1, cpc: 88.1}
  lsc_clc: {bn: 52.0, de: 76.4, plain: 87.6, es: 82.4, fr: 75.2, ja: 62.0, ru: 78.4, sw: 35.6, te: 17.2, th: 57.6, zh: 80.0, clc: 89.2}
  lsc_mrc: {coc: 87.2, cpc: 89.6, clc: 89.2, mrc: 92.0}
  lsc_coc: {plain: 85.8, order2: 85.8, order3: 85.9, order4: 85.3, order5: 86.1, order6: 86.1, order7: 86.1, order8: 86.2, coc: 86.7}
CohereLabs/aya-expanse-32b:
  lsc_cpc: {plain: 83.8, rws: 82.3, q_rws: 83.8, rts_q: 82.4, rts: 88.4, cpc: 88.1}
  lsc_clc: {bn: 58.4, de: 74.0, plain: 86.0, es: 84.4, fr: 80.0, ja: 73.6, ru: 81.2, sw: 29.2, te: 17.2, th: 52.8, zh: 77.2, clc: 90.8}
  lsc_mrc: {coc: 86.0, cpc: 89.2, clc: 90.8, mrc: 91.2}
  lsc_coc: {plain: 83.8, order2: 83.4, order3: 84.6, order4: 83.6, order5: 84.9, order6: 84.3, order7: 83.5, order8: 83.9, coc: 85.3}
meta-llama/Llama-3.1-70B-Instruct:
  lsc_cpc: {plain: 94.0, rws: 89.8, q_rws: 93.9, rts_q: 91.9, rts: 93.6, cpc: 94.8}
  lsc_clc: {bn: 83.6, de: 82.0, plain: 93.6, es: 87.6, fr: 77.6, ja: 76.8, ru: 84.4, sw: 83.2, te: 79.2, th: 80.4, zh: 84.0, clc: 93.6}
  lsc_mrc: {coc: 95.6, cpc: 96.8, clc: 93.6, mrc: 96.4}
  lsc_coc: {plain: 94.0, order2: 94.0, order3: 94.3, order4: 94.1, order5: 93.9, order6: 93.9, order7: 93.4, order8: 93.8, coc: 94.4}
Qwen/Qwen2.5-72B-Instruct:
  lsc_cpc: {plain: 94.6, rws: 88.9, q_rws: 94.4, rts_q: 88.6, rts: 95.5, cpc: 95.8}
  lsc_clc: {bn: 88.0, de: 84.4, plain: 93.2, es: 88.4, fr: 80.4, ja: 84.4, ru: 87.2, sw: 66.0, te: 68.8, th: 91.6, zh: 86.8, clc: 95.6}
  lsc_mrc: {coc: 96.0, cpc: 97.6, clc: 95.6, mrc: 96.8}
  lsc_coc: {plain: 94.6, order2: 93.9, order3: 93.9, order4: 93.6, order5: 94.1, order6: 94.1, order7: 94.2, order8: 94.2, coc: 94.8}
Qwen/Qwen2.5-Math-72B-Instruct:
  lsc_cpc: {plain: 94.0, rws: 92.9, q_rws: 94.7, rts_q: 93.5, rts: 94.8, cpc: 95.9}
  lsc_clc: {bn: 86.4, de: 83.6, plain: 94.4, es: 85.6, fr: 78.4, ja: 81.2, ru: 70.4, sw: 57.2, te: 68.0, th: 85.6, zh: 88.4, clc: 95.2}
  lsc_mrc: {coc: 94.4, cpc: 95.2, clc: 95.2, mrc: 95.2}
  lsc_coc: {plain: 94.0, order2: 93.6, order3: 93.6, order4: 93.7, order5: 93.8, order6: 93.6, order7: 93.2, order8: 93.4, coc: 94.2}
