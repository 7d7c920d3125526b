// One question: the choices, the responses and the heat maps.
const AT_ONCE = 20;
const GRADES = {right: ["✓", "right"], wrong: ["✗", "wrong"], unscored: ["?", "no grade"]};
const grade = ({right}) => right === undefined ? "unscored" : right ? "right" : "wrong";
const verdict = (response, ...words) => make("span", `verdict ${grade(response)}`,
  `${GRADES[grade(response)][0]} `, ...words.length ? words : [GRADES[grade(response)][1]]);
const nameOf = ({id, seed}) => seed === null ? id : `${id}, seed ${seed}`;
const row = (cell, cells, className) => make("tr", className, cells.map(content => make(cell, "", content)));
const figures = (header, rows) => make("div", "scrolls", make("table", "figures", row("th", header), rows));

// What a response says, in a few words.
function gist(question, response) {
  if (response.answer !== undefined) return value(question, response.answer, 60);
  return question.short ? "no answer" : response.label !== undefined && `input label ${response.label}`;
}

function heatMap(question, names, {among, matrix}) {
  const pairs = matrix.flatMap((line, i) => line.filter((_, j) => i !== j));
  const lowest = Math.min(...pairs), highest = Math.max(...pairs);
  const digits = highest - lowest < 0.1 && highest > lowest ? 3 : 2;
  const heading = index => make("th", grade(question.responses[index]),
    index, question.responses[index].right !== undefined && GRADES[grade(question.responses[index])][0]);
  const rows = matrix.map((line, i) => make("tr", "", heading(among[i]), line.map(similarity => {
    const cell = make("td", "", similarity.toFixed(digits));
    const depth = highest > lowest ? Math.min(1, (similarity - lowest) / (highest - lowest)) : similarity;
    cell.style.background = `rgb(70 130 200 / ${0.05 + 0.75 * depth})`;
    return cell;
  })));
  return make("div", "map", make("b", "small", names.join(", ")),
    make("div", "scrolls", make("table", "", make("tr", "", make("th", ""), among.map(heading)), rows)));
}

// Selectors that differ only in their rule share one map.
function heatMaps(question) {
  const maps = grouped(question.similarities, ([, found]) => JSON.stringify(found))
    .map(own => heatMap(question, own.map(([name]) => name), own[0][1]));
  return maps.length > 0 && [
    make("h3", "", "How alike the responses are"),
    make("p", "quiet small", "Rows and columns are the responses' numbers. Each map is shaded from its least alike pair to its most alike."),
    make("div", "maps", maps)];
}

function card(question, index) {
  const response = question.responses[index];
  const facts = [
    response.label !== undefined && `input label ${response.label}`,
    response.reward !== undefined && `input score ${+response.reward.toPrecision(4)}`,
    response.path,
    response.tokens !== undefined && counted(response.tokens, "token"),
    ...Object.entries(response.metrics ?? {}).map(pair => pair.join(" ")),
    response.error,
  ].filter(Boolean);
  const tags = question.choices.filter(choice => choice.index === index).map(({selector, confidence}) =>
    make("span", "tag", confidence === null ? selector : `${selector} ${confidence.toFixed(2)}`));
  const graded = question.labelled && response.right !== undefined ? [`${grade(response)} (input grade)`] : [];
  const element = make("section", `response ${grade(response)}`,
    make("div", "picks", make("b", "", `Response ${index}`), verdict(response, ...graded),
      question.short && make("span", "", response.answer !== undefined && "answer ", gist(question, response)),
      ["guessed", "cut", "failed"].map(flag => response[flag] && make("span", "flag", flag)),
      tags, make("span", "quiet small", facts.join(" · "))),
    make("div", "text", typeset(response.text, response.maths, response.span)));
  element.dataset.index = index;
  return element;
}

// A long text opens at its answer, and says that there is more.
function fitTexts(parts) {
  const texts = parts.flatMap(part => [...part.querySelectorAll(".text")])
    .filter(text => text.scrollHeight > text.clientHeight + 2);
  const distances = texts.map(text => (text.querySelector("mark, .answer") ?? text).getBoundingClientRect().top
    - text.getBoundingClientRect().top - text.clientHeight * 0.7);
  texts.forEach((text, n) => {
    const button = make("button", "small", "Show the whole text");
    button.addEventListener("click", () => {
      text.classList.replace("part", "whole");
      button.remove();
    });
    text.classList.add("part");
    text.after(button);
    text.scrollTop = distances[n];
  });
}

function choicesTable(question) {
  return figures(["Selector", "Response", question.short ? "Answer" : "Grade", "Confidence"], question.choices.map(choice => {
    const response = question.responses[choice.index];
    return row("td", [
      choice.used ? `${choice.selector} (${choice.used})` : choice.selector, `${choice.index}${choice.fallback ? ", as a fallback" : ""}`,
      gist(question, response) ? verdict(response, gist(question, response)) : verdict(response),
      choice.confidence?.toFixed(2) ?? "–"]);
  }));
}

function votes(question) {
  const groups = grouped(question.responses.filter(response => gist(question, response)), response => response.group);
  return groups.length > 0 && make("p", "picks votes", make("b", "", question.short ? "Answers given:" : "Responses:"),
    groups.sort((a, b) => b.length - a.length).map(own =>
      verdict(own.every(response => response.right === own[0].right) ? own[0] : {}, gist(question, own[0]), ` (${own.length}×)`)));
}

function showQuestion(question, navigation) {
  const chosen = new Set(question.choices.map(choice => choice.index));
  const order = [...question.responses.keys()].sort((a, b) => chosen.has(b) - chosen.has(a));
  const cards = make("div", ""), more = make("button", "");
  function showMore() {
    const added = order.splice(0, cards.hasChildNodes() ? 5 * AT_ONCE : Math.max(AT_ONCE, chosen.size))
      .map(index => card(question, index));
    cards.append(...added);
    fitTexts(added);
    more.textContent = `Show more responses (${order.length} left)`;
    more.hidden = !order.length;
  }
  more.addEventListener("click", showMore);
  const {options, references} = question;
  byId("question").replaceChildren(make("div", question.format === "code" ? "code" : "", navigation,
    make("h2", "", `Question ${nameOf(question)}`),
    make("div", "text", typeset(question.text, question.maths)),
    !options.every(option => question.text.includes(option))
      && options.map((option, n) => make("div", "", `${String.fromCharCode(65 + n)}. `, value(question, option))),
    make("div", "text reference", make("b", "", "Reference: "),
      references.length ? references.flatMap((text, n) => [n > 0 && " | ", value(question, text)]) : "none"),
    votes(question), choicesTable(question),
    make("h3", "", `${counted(order.length, "response")}, the chosen ones first`), cards, more,
    heatMaps(question)));
  fitTexts([byId("question")]);
  showMore();
}
