# The LSC authors' rule, in our words. Unlike `truth`, it fails a response that declines to answer.
metric: truth
correctness: true
shows: [question, reference, response]
instructions: |
  Somebody else answered a question, and you check their "response" against the "reference", which
  is the best answer. It matches if it says the same in substance, in any words. It does not match
  if it says something else or contradicts the reference, or if it declines where the reference
  gives an answer. Go by the reference, not by what you know.
verdict: matches
schema:
  type: object
  properties:
    reason: {type: string, description: One short sentence.}
    matches: {type: boolean}
  required: [reason, matches]
  additionalProperties: false
