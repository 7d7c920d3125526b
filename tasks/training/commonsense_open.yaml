# Training groups with free-text answers, where TriviaQA's training split is not at hand:
# CommonsenseQA's questions without their options. The exemplars are model-written, and differ in
# form so that responses which agree are not all the same string.
lsc:
  source:
    rows: commonsense_qa
    hub: tau/commonsense_qa
    configs: [default]
    split: train
    local: commonsense_qa
  answer_format: text
  system: Answer in one or two words.
  exemplars:
    - question: What does a person probably feel after missing the last bus home?
      answer: Frustration
    - question: Where would you put milk to keep it fresh?
      answer: Milk needs cold, so the answer is \boxed{fridge}.
    - question: What do you need to open a locked door?
      answer: A key.
    - question: Where do trains stop to take on passengers?
      answer: The answer is \boxed{station}.
