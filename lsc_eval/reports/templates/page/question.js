// One question: how it is answered, the choices, and the responses.
const AT_ONCE = 20, CHARACTERS_AT_ONCE = 100_000;
const nameOf = ({id, seed}) => seed === null ? id : `${id}, seed ${seed}`;
const choiceOf = (question, name) => question.choices.find(choice => choice.selector === name);

function howItIsRead({short, format, pattern}) {
  if (format === "filter") return "Answers are read by the task's own filter.";
  if (!short) return format === "code" ? "The responses are programs." : "No answer is read: the responses are compared as prose.";
  return ["Answers are read ", joined([
    pattern !== undefined && ["by the pattern ", make("code", "", pattern)],
    !["none", "code"].includes(format) && ["in the format ", make("code", "", format)]], ", "), "."];
}

function asked(question, search) {
  const {options, references} = question;
  return [
    make("h2", "", "Question ", opening({text: nameOf(question)}, search, Infinity)),
    textBox("asked", () => typeset(question, search)()),
    !options.every(option => question.text.includes(option))
      && options.map((option, n) => make("div", "", `${String.fromCharCode(65 + n)}. `, value(question, option, Infinity, search))),
    textBox("reference", () => [make("b", "", "Reference: "),
      references.length ? joined(references.map(text => value(question, text, Infinity, search)), " | ") : "none"]),
    make("p", "quiet small reading", howItIsRead(question)),
    Object.entries({schema: "The schema", tools: "The tools on offer"}).map(([key, title]) =>
      question[key] && make("details", "small", make("summary", "", title), make("code", "text", question[key]))),
  ];
}

function choicesTable(run, question, goTo) {
  const gistOf = gistsOfChoices(question);
  return figures(["Selector", "Chose", question.short ? "Answer" : gist(question, question.responses[0]) ? "Group" : "Grade", "Confidence"], question.choices.map(choice => {
    const {caveat} = selectorOf(run, choice.selector);
    return row("td", [
      [choice.selector, choice.used && ` (${choice.used})`, caveat && make("div", "cause small", `⚠ ${caveat}`)],
      [button("plain link", () => goTo(choice.index), `response ${choice.index}`), choice.fallback && ", as a fallback"],
      verdict(question.responses[choice.index], gistOf(choice)), choice.confidence?.toFixed(2) ?? "–"]);
  }));
}

// Under other seeds, and in other runs.
function elsewhere(run, question) {
  const others = data.questions.filter(other => other !== question && other.id === question.id && other.text === question.text);
  const words = other => [other.run !== run.key && runOf(other).title, other.seed !== null && `seed ${other.seed}`].filter(Boolean).join(", ");
  return others.length > 0 && make("p", "quiet small elsewhere", "The same question in: ",
    joined(others.map(other => link(placeOf(other), words(other) || run.title)), " · "));
}

// The first responses, a button for more, and a function that scrolls to any one.
function responseList(question, {search, show}) {
  const chosen = new Set(question.choices.map(choice => choice.index));
  const wanted = search ? response => matches(response.text, search, 1).length : SOUGHT[show]?.test;
  const found = new Set([...question.responses.keys()].filter(index => wanted?.(question.responses[index])));
  const order = [...question.responses.keys()].sort((a, b) => found.has(b) - found.has(a) || chosen.has(b) - chosen.has(a));
  const cards = make("div"), more = button("", () => add(5 * AT_ONCE));
  function draw(count) {
    const added = order.splice(0, count).map(index => card(question, index, search));
    cards.append(...added);
    foldLongTexts(added);
    more.textContent = `Show more responses (${order.length} left)`;
    more.hidden = !order.length;
  }
  // Long traces take seconds to lay out, so the page shows the first while it draws the others.
  function add(count = Math.max(AT_ONCE, chosen.size)) {
    let size = 0;
    const now = order.slice(0, count).findIndex(index => (size += question.responses[index].text.length) > CHARACTERS_AT_ONCE) + 1;
    draw(now || count);
    if (now) setTimeout(() => cards.isConnected && add(count - now), 50);
  }
  function goTo(index) {
    draw(order.indexOf(index) + 1);
    cards.querySelector(`[data-index="${index}"]`).scrollIntoView();
  }
  const first = found.size ? [`the ${found.size} with `, search ? make("mark", "match", search) : SOUGHT[show].words, " first"] : "the chosen ones first";
  return {nodes: [make("h3", "", `${counted(order.length, "response")}, `, first), cards, more], add, goTo};
}

function showQuestion(run, question, view) {
  const {nodes, add, goTo} = responseList(question, view);
  fill(byId("question"), make("div", `shown-${question.shown}`,
    asked(question, view.search), elsewhere(run, question), votes(question),
    make("div", "beside", make("div", "choices", choicesTable(run, question, goTo)), heatMaps(run, question, goTo)), nodes));
  foldLongTexts([byId("question")]);
  add();
}
