// The address after "#" is the page's only state. Controls and links change it, and `show` draws it.
const ROWS = 100;
const CONTROLS = ["run", "show", "first", "second", "search"];
const asked = () => new URLSearchParams(location.hash.slice(1));
const placeOf = question => ({run: question.run, question: question.id, seed: question.seed});

// The address with its defaults. The default filter gives way to a search.
function currentView() {
  const address = asked(), search = address.get("search") ?? "";
  const among = (name, known, otherwise) => known.includes(address.get(name)) ? address.get(name) : otherwise;
  const run = data.runs.find(run => run.key === address.get("run")) ?? data.runs[0], {selectors} = run;
  const filtered = !search && questionsOf(run.key).some(question => question.disagree);
  const first = among("first", selectors, selectors[0]);
  return [run, {
    run: run.key, search, first,
    second: among("second", selectors, selectors.find(name => name !== first) ?? first),
    show: selectors.length < 2 ? "all" : among("show", Object.keys(FILTERS), filtered ? "disagree" : "all"),
    rows: Math.max(ROWS, Number(address.get("rows")) || 0),
  }];
}

function changed(changes) {
  const address = asked();
  for (const [name, value] of Object.entries(changes)) value === null ? address.delete(name) : address.set(name, value);
  return `#${address}`;
}

function link(changes, ...children) {
  return Object.assign(make("a", "", ...children), {href: changed(changes)});
}

function go(address, replace = false) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  show();
}

function navigation(run, view, question) {
  const shown = listed(view), at = shown.indexOf(question);
  const step = (other, words) => at >= 0 && other && link(placeOf(other), words);
  return make("nav", "", link({question: null, seed: null}, `← ${run.title}`),
    step(shown[at - 1], "Previous"), step(shown[at + 1], "Next"),
    at >= 0 && make("span", "quiet", `${at + 1} of ${shown.length}`));
}

function show() {
  const [run, view] = currentView(), address = asked(), id = address.get("question");
  const question = questionsOf(address.get("run") ?? run.key)
    .find(({id: own, seed}) => own === id && [null, String(seed)].includes(address.get("seed")));
  byId("overview").hidden = Boolean(question);
  byId("question").hidden = !question;
  byId("brought").hidden = !run.brought.length;
  for (const note of document.querySelectorAll("[data-brought]")) note.hidden = !run.brought.includes(note.dataset.brought);
  document.title = question ? `Question ${nameOf(question)} · ${run.title}` : run.title;
  if (question) return showQuestion(question, navigation(run, view, question));
  byId("question").replaceChildren();
  showOverview(run, view);
  if (id !== null) byId("status").prepend(make("p", "notice", `The link's question, ${id}, is not on this page.`));
}

// Typing a search is one step of the history, not one for each letter.
for (const id of CONTROLS) byId(id).addEventListener("input", () => go(
  changed({[id]: byId(id).value || null, rows: null, question: null, seed: null}),
  id === "search" && asked().has("search") && byId(id).value !== ""));
byId("more").addEventListener("click", () => go(changed({rows: currentView()[1].rows + ROWS}), true));
byId("source").addEventListener("input", show);
document.addEventListener("click", event => {
  const address = event.target.closest("a")?.hash;
  if (address === undefined || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(address || "#");
  if (byId("overview").hidden) scrollTo(0, 0);
});
addEventListener("popstate", show);

byId("run").append(...data.runs.map(run => new Option(run.title, run.key)));
byId("runs").hidden = data.runs.length < 2;
byId("source").parentElement.hidden = !data.maths.length;
byId("key").open = matchMedia("(min-width: 60rem)").matches;
show();
