// What responses say, in a few words, and whether they are right.
const GRADES = {right: ["✓", "right"], wrong: ["✗", "wrong"], unscored: ["?", "no grade"]};
const grade = ({right}) => right === undefined ? "unscored" : right ? "right" : "wrong";
const verdict = (response, ...words) => make("span", `verdict ${grade(response)}`,
  `${GRADES[grade(response)][0]} `, words.some(Boolean) ? words : GRADES[grade(response)][1]);
const withConfidence = ({selector, confidence}) => confidence === null ? selector : `${selector} ${confidence.toFixed(2)}`;

function replyOf({text, parts}) {
  const [, start = 0, end] = parts?.find(([kind]) => kind === "reply") ?? [];
  return [...text].slice(start, end).join("").trim();
}

function gist(question, response, length = 80) {
  if (response.answer !== undefined) return value(question, response.answer, length);
  if (question.short) return "no answer";
  const standing = question.responses[response.group];
  if (standing) return [`group ${response.group}: `, opening({text: replyOf(standing)}, "", Math.min(length, 80))];
  return response.label !== undefined && `input label ${response.label}`;
}

// Responses that say the same. Where their grades differ, each is counted.
function tally(question, own) {
  const words = [gist(question, own[0], 200), own[0].cause && `: ${own[0].cause}`], byGrade = grouped(own, grade);
  if (words[0] && byGrade.length === 1) return verdict(own[0], words, ` (${own.length}×)`);
  return make("span", "mixed", words[0] && [words, ` (${own.length}×): `],
    joined(byGrade.map(same => verdict(same[0], `${same.length} ${GRADES[grade(same[0])][1]}`)), " "));
}

function votes(question) {
  const {responses} = question, groups = grouped(responses, response => response.cause ?? response.group);
  return responses.some(response => gist(question, response) || response.right !== undefined)
    && make("p", "picks votes", make("b", "", question.short ? "Answers given:" : "Responses:"),
      groups.sort((a, b) => b.length - a.length).map(own => tally(question, own)));
}

// How many of a chosen response's sentences and fields are doubtful.
function doubts(response) {
  const kinds = {contradicted: "contradicted sentence", "not mentioned": "unconfirmed sentence"};
  const nouns = [...doubtful(response, "claims").map(([, , , verdict]) => kinds[verdict] ?? "doubtful sentence"),
    ...doubtful(response, "fields").map(() => "doubtful field")];
  return grouped(nouns, noun => noun).map(same => counted(same.length, same[0]));
}
