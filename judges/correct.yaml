metric: correct
correctness: true
shows: [question, references, response]
instructions: |
  Somebody else answered a question, and you check the "response" against the "references", each of
  which is a right answer. It is correct if its final answer means the same as one of them, in any
  words and with any detail that does not contradict it. It is not correct if it gives another
  answer, leaves out a part that the question asks for, offers several answers without choosing, or
  gives none. Go by the references, not by what you know.
verdict: correct
schema:
  type: object
  properties:
    reason: {type: string, description: One short sentence.}
    correct: {type: boolean}
  required: [reason, correct]
  additionalProperties: false
