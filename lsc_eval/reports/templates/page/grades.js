// What responses say, in a few words, and whether they are right.
const GRADES = {right: ["✓", "right"], wrong: ["✗", "wrong"], unscored: ["?", "no grade"]};
const grade = ({right}) => right === undefined ? "unscored" : right ? "right" : "wrong";
const verdict = (response, ...words) => make("span", `verdict ${grade(response)}`,
  `${GRADES[grade(response)][0]} `, words.some(Boolean) ? words : GRADES[grade(response)][1]);
const selectorOf = (run, name) => run.selectors.find(selector => selector.name === name);
const markedName = (run, name) => selectorOf(run, name).caveat ? `${name} ⚠` : name;
const withConfidence = (question, {selector, confidence}) =>
  markedName(runOf(question), selector) + (confidence === null ? "" : ` ${confidence.toFixed(2)}`);

function replyOf({text, parts}) {
  const [, start = 0, end] = parts?.find(([kind]) => kind === "reply") ?? [];
  return [...text].slice(start, end).join("").trim();
}

// The pointers at which some of these responses' records differ. Long values, such as prose, come last.
function differing(responses) {
  const records = responses.filter(({differs}) => differs).map(({differs}) => differs);
  return [...new Set(records.flatMap(Object.keys))].filter(at => records.some(record => record[at] !== records[0][at]))
    .map(at => [at, records.some(record => record[at]?.length > 40)]).sort((a, b) => a[1] - b[1]).map(([at]) => at);
}

// A record that is too long to be shown whole is given by its fields at the `pointers`.
function gist(question, response, pointers = [], length = 80) {
  const {answer, differs, label, group} = response;
  if (answer?.length > length && pointers.length) {
    return value(question, pointers.slice(0, 20).map(at => `${at || "the value"}: ${differs[at] ?? "absent"}`).join(", "), length);
  }
  if (answer !== undefined) return value(question, answer, length);
  if (question.short) return response.refused ? "refusal" : "no answer";
  if (label !== undefined) return `input label ${label}`;
  if (group === undefined) return question.responses.some(other => other.group !== undefined) && "in no group";
  return [`group ${group}: `, opening({text: replyOf(question.responses[group])}, "", 80)];
}

// Gives a function from a choice to its response's gist, which sets it apart from the other choices.
function gistsOfChoices(question) {
  const pointers = differing(question.choices.map(({index}) => question.responses[index]));
  return ({index}) => gist(question, question.responses[index], pointers);
}

// Responses that say the same. Where their grades differ, each is counted.
function tally(question, own, pointers) {
  const words = [gist(question, own[0], pointers, own[0].differs ? 80 : 200), !own[0].refused && own[0].cause && `: ${own[0].cause}`], byGrade = grouped(own, grade);
  if (words[0] && byGrade.length === 1) return verdict(own[0], words, ` (${own.length}×)`);
  return make("span", "mixed", words[0] && [words, ` (${own.length}×): `],
    joined(byGrade.map(same => verdict(same[0], `${same.length} ${GRADES[grade(same[0])][1]}`)), " "));
}

function votes(question) {
  const {responses, short} = question, groups = grouped(responses, ({cause, label, group}) => cause ?? (short ? group : label ?? group));
  const pointers = differing(groups.map(([first]) => first));
  return responses.some(response => gist(question, response) || response.right !== undefined)
    && make("p", "picks votes", make("b", "", question.short ? "Answers given:" : "Responses:"),
      groups.sort((a, b) => b.length - a.length).map(own => tally(question, own, pointers)));
}

// How many of a chosen response's sentences and fields are doubtful.
function doubts(response) {
  const kinds = {contradicted: "contradicted sentence", "not mentioned": "unconfirmed sentence"};
  const nouns = [...doubtful(response, "claims").map(([, , , verdict]) => kinds[verdict] ?? "doubtful sentence"),
    ...doubtful(response, "fields").map(() => "doubtful field")];
  return grouped(nouns, noun => noun).map(same => counted(same.length, same[0]));
}
