// The address after "#" says what the page shows. Controls and links change it, and `show` draws it.
const ROWS = 100;
const CONTROLS = ["run", "show", "selector", "first", "second", "sort", "search"];
const parameters = () => new URLSearchParams(location.hash.slice(1));
const placeOf = question => ({run: runOf(question).name, question: question.id, seed: question.seed});
const lastOpen = {question: null, rowTop: innerHeight / 3};  // by which the list finds its place again

// A name may fit several runs, and no name fits all. The first of them that has the question is taken.
function located(address) {
  const name = address.get("run"), id = address.get("question"), seed = address.get("seed");
  const named = data.runs.filter(run => name === null || run.names.includes(name))
    .sort((a, b) => (b.name === name) - (a.name === name));
  const found = runs => runs.flatMap(questionsOf).find(own => own.id === id && [null, String(own.seed)].includes(seed));
  const question = found(named), run = question ? runOf(question) : named[0] ?? data.runs[0];
  if (question || (named.length && id === null)) return {run, question};
  const other = found(data.runs), asked = `The link's question, ${nameOf({id, seed})}, is not`;
  return {run, problem: [
    !named.length ? `The link's run, ${name}, is not on this page.` : other ? `${asked} in this run.` : `${asked} on this page.`,
    other && [" That id is in ", link(placeOf(other), runOf(other).title), "."],
    named.some(own => own.entries > questionsOf(own).length) && " It may be one of those that did not fit."]};
}

// The address with its defaults. The default filter gives way to a search.
function viewOf(run, address) {
  const search = address.get("search")?.trim() ?? "", selectors = namesOf(run);
  const among = (name, known, otherwise) => known.includes(address.get(name)) ? address.get(name) : otherwise;
  const filtered = !search && questionsOf(run).some(question => question.disagree);
  const first = among("first", selectors, selectors[0]);
  return {
    run: run.name, search, first,
    second: among("second", selectors, selectors.find(name => name !== first) ?? first),
    selector: among("selector", selectors, run.ranked[0] ?? selectors[0]),
    show: among("show", filtersOf(run), filtered ? "disagree" : "all"),
    sort: among("sort", [...ordersOf(run).keys()], ""),
    rows: Math.max(ROWS, Number(address.get("rows")) || 0),
  };
}

function changed(changes) {
  const address = parameters();
  for (const [name, value] of Object.entries(changes)) value === null ? address.delete(name) : address.set(name, value);
  return `#${address}`;
}

function link(changes, ...children) {
  return Object.assign(make("a", "", children), {href: changed(changes)});
}

function go(address, replace = false) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  show();
}

// Its links are never replaced or hidden, so that they keep their place and the focus.
// From a question that the filter hides, they go through all questions.
function showNavigation(run, view, question) {
  let shown = listed(run, view), widened = {};
  if (!shown.includes(question)) shown = listed(run, {...view, ...widened = {show: "all", search: null}});
  const at = shown.indexOf(question), rows = Math.max(view.rows, Math.ceil((at + 1) / ROWS) * ROWS);
  for (const [id, step] of Object.entries({previous: -1, next: 1})) {
    const other = shown[at + step];
    Object.assign(byId(id), {href: changed({...widened, ...placeOf(other ?? question)}), ariaDisabled: String(!other)});
  }
  fill(byId("position"), `${at + 1} of ${shown.length}`);
  fill(byId("back"), `← ${run.title}`).href = changed({...widened, run: run.name, question: null, seed: null, rows: rows > ROWS ? rows : null});
}

// The row of the question that was open goes where the row stood that was clicked.
function returnToRow(shown) {
  const element = byId("list").children[shown.indexOf(lastOpen.question)];
  if (element) scrollBy(0, topOf(element) - lastOpen.rowTop);
  else if (lastOpen.question) byId("controls").scrollIntoView();
  element?.focus({preventScroll: true});
}

function show() {
  const address = parameters(), {run, question, problem} = located(address), view = viewOf(run, address);
  for (const id of ["heading", "overview"]) byId(id).hidden = Boolean(question);
  for (const id of ["navigation", "question"]) byId(id).hidden = !question;
  fill(byId("problem"), problem).hidden = !problem;
  byId("brought").hidden = !run.brought.length;
  for (const line of document.querySelectorAll("[data-brought]")) line.hidden = !run.brought.includes(line.dataset.brought);
  document.title = question ? `Question ${nameOf(question)} · ${run.title}` : run.title;
  if (question) {
    showNavigation(run, view, question);
    showQuestion(run, question, view);
  } else {
    fill(byId("question"));
    showOpening(run);
    returnToRow(showList(run, view));
  }
  if (question || problem) scrollTo(0, 0);
  lastOpen.question = question;
}

// Typing a search is one step of the history, not one for each letter.
for (const id of CONTROLS) byId(id).addEventListener("input", () => go(
  changed({[id]: byId(id).value || null, rows: null, question: null, seed: null}),
  id === "search" && parameters().has("search") && byId(id).value !== ""));
byId("more").addEventListener("click", () => go(changed({rows: byId("list").childElementCount + ROWS}), true));
byId("source").addEventListener("input", redrawTexts);
document.addEventListener("click", event => {
  const target = event.target.closest("a");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (target.matches(".row")) lastOpen.rowTop = topOf(target);
  if (target.ariaDisabled !== "true") go(target.hash || "#");
});
addEventListener("popstate", show);

showAllRuns();
byId("key").open = matchMedia("(min-width: 60rem)").matches;
show();
