// One response: what is known of it, and its text.
const MOST_FIELDS = 100;
const PARTS = {
  reasoning: "Reasoning", call: "Tool call", output: "Tool output", reply: "Reply",
  unread: "After the end of its turn, and not read",
};

function partsOf(response, search, parts) {
  const nodes = typeset(response, search);
  return parts.map(([kind, start, end, tool]) => make("div", `part ${kind}`,
    make("div", "label", PARTS[kind], tool && `: ${tool}`), make("div", "", nodes(start, end))));
}

// What leads up to the reply has a window of its own, so that a long reply does not hide it.
function texts(question, response, search) {
  const {parts} = response, atEnd = question.short || Boolean(response.cut);
  if (!parts) return response.text && textBox("", () => typeset(response, search)(), atEnd);
  const replyAt = parts.findIndex(([kind]) => kind === "reply");
  const box = (className, from, to, own, opensAtEnd) => textBox(className,
    () => asWritten() ? typeset(response, search)(from, to) : partsOf(response, search, own), opensAtEnd);
  if (replyAt <= 0) return box("", 0, Infinity, parts, atEnd || replyAt < 0);
  const [, replyStart] = parts[replyAt];
  return [box("working", 0, replyStart, parts.slice(0, replyAt), true), box("", replyStart, Infinity, parts.slice(replyAt), atEnd)];
}

function fieldsTable({fields}) {
  const rows = fields.toSorted((a, b) => a[2] - b[2]).map(([pointer, written, share]) => row("td",
    [make("code", "", pointer || "the value"), make("code", "", written), `${Math.round(100 * share)}%`],
    share < DOUBTFUL.fields && "doubt"));
  return make("div", "fields", figures(["Field", "Value", "Agree"], rows));
}

// Against the record that the best selector chose or, if it chose none, the first one.
function differences(question, response) {
  const {responses} = question, best = choiceOf(question, runOf(question).ranked[0]) ?? question.choices[0];
  const other = responses[best?.index]?.differs ? responses[best.index] : responses.find(({differs}) => differs);
  const pointers = differing([response, other]), index = responses.indexOf(other);
  const cell = written => written ? make("code", "", written) : "absent";
  return pointers.length > 0 && make("div", "fields differences",
    make("b", "small", `It differs from response ${index} in ${counted(pointers.length, "field")}`, pointers.length > MOST_FIELDS && `, such as these ${MOST_FIELDS}`),
    figures(["Field", "Here", `Response ${index}`], pointers.slice(0, MOST_FIELDS).map(at =>
      row("td", [cell(at || "the value"), cell(response.differs[at]), cell(other.differs[at])]))));
}

function factsOf(response) {
  const count = kind => response.parts?.filter(part => part[0] === kind).length;
  return [
    count("reasoning") && !count("reply") && !count("call") && "no reply follows its reasoning",
    count("call") && counted(count("call"), "tool call"),
    response.label !== undefined && `input label ${response.label}`,
    response.reward !== undefined && `input score ${+response.reward.toPrecision(4)}`,
    response.path,
    response.tokens !== undefined && counted(response.tokens, "token"),
    ...Object.entries(response.metrics ?? {}).map(pair => pair.join(" ")),
  ].filter(Boolean).join(" · ");
}

function standing({responses}, {group}) {
  const size = responses.filter(other => other.group === group).length;
  return size > 1 ? `group ${group}, with ${counted(size - 1, "other")}` : "in a group of its own";
}

function card(question, index, search) {
  const response = question.responses[index], {answer, cause, error} = response;
  const element = make("section", `response ${grade(response)}`,
    make("div", "picks", make("b", "", `Response ${index}`),
      verdict(response, question.labelled && response.right !== undefined && `${grade(response)} (input grade)`),
      response.disputed && make("span", "flag", "contradicts the reference"),
      answer !== undefined && question.shown !== "record" && make("span", "", "answer ", gist(question, response)),
      !question.short && response.group !== undefined && make("span", "", standing(question, response)),
      ["guessed", "judged", "cut", "failed", "refused"].filter(flag => response[flag]).concat(doubts(response)).map(flag => make("span", "flag", flag)),
      question.choices.filter(choice => choice.index === index).map(choice => make("span", "tag", withConfidence(question, choice))),
      make("span", "quiet small", factsOf(response))),
    (cause || error) && make("p", "cause", cause && `No answer: ${cause}. `, error && make("code", "", error)),
    response.differs && differences(question, response), texts(question, response, search), response.fields && fieldsTable(response));
  element.dataset.index = index;
  return element;
}
