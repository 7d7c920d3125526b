// One run: its overall scores, and the list of its questions.
const MEANINGS = new Map([
  ["exact_match", "the answer equals the reference"],
  ["contains", "the response contains the reference"],
  ["consistency", "the choice is in the largest group of responses that agree"],
  ["pass@1", "the program passes the tests"],
]);

const unbroken = figure => figure.replace(/(?<=\([\d.]+,) /, "\u00a0");  // an interval stays on one line

function scores(run) {
  if (!run.scores.length) return [make("p", "", "Nothing was scored in this run.")];
  const meanings = run.metrics.map(([name, judge, method]) => {
    const graded = name === "exact_match" && run.brought.includes("correct");
    const meaning = graded ? "right, by the input's grades where it has them" : judge ? `judged by ${judge}` : MEANINGS.get(name) ?? method;
    return meaning ? `${name}: ${meaning}. ` : "";
  });
  return [
    figures(["Selector", ...run.metrics.map(([name]) => name)],
      run.scores.map(cells => row("td", cells.map(unbroken), run.selectors.includes(cells[0]) ? "" : "baseline"))),
    make("p", "quiet small", "Scores are in percent over the whole run, with a 95% interval in brackets",
      run.seeds > 1 && " and the spread over seeds after ±", ". ", meanings,
      "random is what one sample scores on average, and oracle takes the best response to each question.")];
}

const choiceOf = (question, name) => question.choices.find(choice => choice.selector === name);
const rightness = (question, name) => question.responses[choiceOf(question, name)?.index]?.right;
const beats = (question, first, second) => rightness(question, first) === true && rightness(question, second) === false;

function differ(question, first, second) {
  const [a, b] = [first, second].map(name => choiceOf(question, name));
  return Boolean(a && b) && a.outcome !== b.outcome;
}

const FILTERS = {all: () => true, disagree: question => question.disagree, differ, beats};
const passes = (question, {show, first, second}) => FILTERS[show](question, first, second);

function holds(question, search) {
  if (!search) return true;
  question.words ??= [question.id, question.text, ...question.options, ...question.references,
    ...question.responses.map(response => response.text)].join("\n").toLowerCase();
  return question.words.includes(search.toLowerCase());
}

const questionsOf = run => data.questions.filter(question => question.run === run);
const listed = view => questionsOf(view.run).filter(question => passes(question, view) && holds(question, view.search));

function listRow(question) {
  const picks = grouped(question.choices, choice => choice.outcome).map(own => {
    const response = question.responses[own[0].index];
    return verdict(response, make("b", "", gist(question, response) || `response ${own[0].index}`),
      `: ${own.map(choice => choice.selector).join(", ")}`);
  });
  const graded = question.responses.filter(response => response.right !== undefined);
  const element = link(placeOf(question),
    make("div", "line", make("span", "name", nameOf(question)), opening(question.text, question.maths)),
    make("div", "picks", picks, graded.length > 0 && make("span", "quiet small",
      `${graded.filter(response => response.right).length} of ${counted(graded.length, "graded response")} right`)));
  element.className = "row";
  return element;
}

// What is listed, and everything that is not.
function status(run, view, shown) {
  const own = questionsOf(run.key), {first, second, search} = view;
  const found = search ? data.questions.filter(question => holds(question, search)) : [];
  const hidden = found.filter(question => question.run === run.key).length - shown.length;
  const wins = (a, b) => shown.filter(question => beats(question, a, b)).length;
  const omitted = run.entries - own.length;
  return [
    make("p", "quiet", `Showing ${shown.length.toLocaleString("en")} of ${counted(own.length, "question")}`,
      run.seeds > 1 && ", counting each seed", ". ",
      view.show === "differ" && wins(first, second) + wins(second, first) > 0
        && `Only ${first} is right on ${wins(first, second)}, and only ${second} on ${wins(second, first)}.`),
    hidden > 0 && make("p", "notice", `The filter hides ${counted(hidden, "question")} that the search finds. `,
      link({show: "all"}, "Search all questions")),
    ...data.runs.filter(other => other !== run).map(other => {
      const count = found.filter(question => question.run === other.key).length;
      return count > 0 && make("p", "quiet small", `The search also finds ${counted(count, "question")} in `,
        link({run: other.key, show: "all"}, other.title), ".");
    }),
    omitted > 0 && make("p", "notice", `${counted(omitted, "more question")} did not fit on this page, and cannot be searched here. See candidates.jsonl.`),
  ].filter(Boolean);
}

function showOverview(run, view) {
  const shown = listed(view);
  for (const id of ["first", "second"]) byId(id).replaceChildren(...run.selectors.map(name => new Option(name, name)));
  for (const id of CONTROLS) if (byId(id).value !== view[id]) byId(id).value = view[id];
  for (const option of byId("show").options) option.disabled = option.value !== "all" && run.selectors.length < 2;
  byId("pair").hidden = !["differ", "beats"].includes(view.show);
  byId("between").textContent = view.show === "beats" ? "is right, and" : "and";
  byId("after").textContent = view.show === "beats" ? "is wrong" : "";
  byId("title").textContent = run.title;
  byId("facts").textContent = `${counted(run.questions, "question")}, with up to ${counted(run.samples, "response")} each`
    + (run.seeds > 1 ? `, under ${run.seeds} seeds.` : ".");
  byId("scores").replaceChildren(...scores(run));
  byId("status").replaceChildren(...status(run, view, shown));
  byId("list").replaceChildren(...shown.slice(0, view.rows).map(listRow));
  byId("more").hidden = shown.length <= view.rows;
}
