// A run's questions: filtered, searched and sorted.
const chosenBy = (question, name) => question.responses[choiceOf(question, name)?.index] ?? {};
const rightness = (question, name) => chosenBy(question, name).right;
const beats = (question, first, second) => rightness(question, first) === true && rightness(question, second) === false;
const doubtsOf = (question, name) => doubts(chosenBy(question, name));

function differ(question, first, second) {
  const [a, b] = [first, second].map(name => choiceOf(question, name));
  return Boolean(a && b) && a.outcome !== b.outcome;
}

// Kinds of response that are counted, and have a filter. `test` gives the kind's case in words.
const SOUGHT = {
  unanswered: {words: "no answer", test: response => response.cause},
  disputed: {words: "an input grade that contradicts the reference",
    test: response => response.disputed && (response.right ? "graded right, but its answer differs" : "graded wrong, but its answer matches")},
};
const casesOf = (questions, name) => questions.flatMap(question => question.responses.map(SOUGHT[name].test).filter(Boolean));
const countedCases = cases => grouped(cases, words => words).sort((a, b) => b.length - a.length).map(same => `${same[0]} (${same.length.toLocaleString("en")}×)`);

const FILTERS = {
  all: () => true,
  wrong: (question, view) => rightness(question, view.selector) === false,
  disagree: question => question.disagree,
  differ: (question, view) => differ(question, view.first, view.second),
  beats: (question, view) => beats(question, view.first, view.second),
  doubtful: (question, view) => doubtsOf(question, view.selector).length > 0,
  unanswered: question => question.responses.some(SOUGHT.unanswered.test),
  disputed: question => question.responses.some(SOUGHT.disputed.test),
};
const questionsOf = run => run.own ??= data.questions.filter(question => question.run === run.key);
const runOf = question => data.runs.find(run => run.key === question.run);
const namesOf = run => run.selectors.map(({name}) => name);

function filtersOf(run) {
  const some = test => questionsOf(run).some(question => question.responses.some(test)), several = run.selectors.length > 1;
  const graded = some(response => response.right !== undefined);
  const usable = {all: true, wrong: graded, disagree: several, differ: several, beats: several && graded,
    doubtful: some(response => response.claims || response.fields), unanswered: some(SOUGHT.unanswered.test), disputed: some(SOUGHT.disputed.test)};
  return Object.keys(FILTERS).filter(name => usable[name]);
}

// By their names in the address.
function ordersOf(run) {
  const sure = namesOf(run).filter(name => questionsOf(run).some(question => typeof choiceOf(question, name)?.confidence === "number"));
  return new Map([["", {words: "as in the input"}], ...sure.flatMap(name => Object.entries({most: -1, least: 1})
    .map(([end, sign]) => [`${end}:${name}`, {words: `${name}'s ${end} confident first`, name, sign}]))]);
}

// Questions without a confidence come last.
function listed(run, view) {
  const shown = questionsOf(run).filter(question => FILTERS[view.show](question, view) && holds(question, view.search));
  const {name, sign} = ordersOf(run).get(view.sort);
  const key = question => sign * (choiceOf(question, name)?.confidence ?? 2 * sign);
  return name ? shown.sort((a, b) => key(a) - key(b)) : shown;
}

function listRow(question, {search, selector, show}) {
  const gistOf = gistsOfChoices(question);
  const picks = grouped(question.choices, choice => choice.outcome).map(own => {
    const response = question.responses[own[0].index];
    return verdict(response, make("b", "", gistOf(own[0]) || `response ${own[0].index}`),
      `: ${own.map(choice => withConfidence(question, choice)).join(", ")}`);
  });
  const graded = question.responses.filter(response => response.right !== undefined);
  const element = link(placeOf(question),
    make("div", "line", make("span", "name", nameOf(question)), opening(question, search)),
    search && excerpt(question, search),
    make("div", "picks", picks, doubtsOf(question, selector).map(flag => make("span", "flag", `${markedName(runOf(question), selector)}: ${flag}`)),
      show in SOUGHT && countedCases(casesOf([question], show)).map(flag => make("span", "flag", flag)),
      graded.length > 0 && make("span", "quiet small",
        `${graded.filter(response => response.right).length} of ${counted(graded.length, "graded response")} right`)));
  return Object.assign(element, {className: "row"});
}

// What is listed, and everything that is not.
function status(run, view, shown) {
  const own = questionsOf(run), {first, second, search} = view;
  const found = other => search ? questionsOf(other).filter(question => holds(question, search)).length : 0;
  const hidden = view.show === "all" ? 0 : found(run) - shown.length, omitted = run.entries - own.length;
  const others = data.runs.filter(other => other !== run).map(other => [other, found(other)]).filter(([, count]) => count);
  const wins = (a, b) => shown.filter(question => beats(question, a, b)).length;
  return [
    make("p", "quiet", `Showing ${shown.length.toLocaleString("en")} of ${counted(own.length, "question")}`,
      run.seeds > 1 && ", counting each seed", ". ",
      view.show === "differ" && wins(first, second) + wins(second, first) > 0
        && `Only ${first} is right on ${wins(first, second)}, and only ${second} on ${wins(second, first)}.`),
    Object.entries(SOUGHT).map(([name, {words}]) => {
      const cases = casesOf(own, name), total = own.reduce((sum, question) => sum + question.responses.length, 0);
      return cases.length > 0 && make("p", `quiet small ${name}`,
        `${cases.length.toLocaleString("en")} of ${counted(total, "response")} ${cases.length > 1 ? "have" : "has"} ${words}`,
        view.show === name ? `: ${countedCases(cases).join("; ")}.` : [". ", link({show: name, rows: null}, "List them")]);
    }),
    hidden > 0 && make("p", "notice", `The filter hides ${counted(hidden, "question")} that the search finds. `,
      link({show: "all"}, "Search all questions")),
    others.length > 0 && make("p", "quiet small", "The search also finds ", joined(others.map(([other, count]) =>
      [`${counted(count, "question")} in `, link({run: other.name, show: "all"}, other.title)]), ", "), "."),
    omitted > 0 && make("p", "notice", `${counted(omitted, "more question")} did not fit on this page, `
      + "and cannot be searched, filtered or sorted here. See candidates.jsonl."),
  ];
}

function showControls(run, view) {
  for (const id of ["selector", "first", "second"]) fill(byId(id), namesOf(run).map(name => new Option(name, name)));
  fill(byId("sort"), [...ordersOf(run)].map(([name, {words}]) => new Option(words, name)));
  const filters = filtersOf(run);
  for (const option of byId("show").options) option.hidden = option.disabled = !filters.includes(option.value);
  for (const id of CONTROLS) if (byId(id).value.trim() !== view[id]) byId(id).value = view[id];
  byId("sort").parentElement.hidden = byId("sort").length < 2;
  byId("selector").hidden = !["wrong", "doubtful"].includes(view.show);
  byId("pair").hidden = !["differ", "beats"].includes(view.show);
  byId("between").textContent = view.show === "beats" ? "is right, and" : "and";
  byId("after").textContent = view.show === "beats" ? "is wrong" : "";
}

function showList(run, view) {
  const shown = listed(run, view);
  showControls(run, view);
  fill(byId("status"), status(run, view, shown));
  fill(byId("list"), shown.slice(0, view.rows).map(question => listRow(question, view)));
  byId("more").hidden = shown.length <= view.rows;
  return shown;
}
