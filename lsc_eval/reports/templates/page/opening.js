// What the page opens with: a run's verdict, warnings and ranked scores, and what its selectors do.
const MEANINGS = new Map([
  ["exact_match", "the answer equals the reference"],
  ["contains", "the response contains the reference"],
  ["consistency", "the choice is in the largest group of responses that agree"],
  ["pass@1", "the program passes the tests"],
]);

// An interval and a p-value each stay on one line.
const unbroken = cell => cell.replace?.(/(?<=\([-+\d.]+,|\bp|\bp [<=]) /g, "\u00a0") ?? cell;
const withFlags = words => words.split(/(--[a-z][\w-]*)/).map((part, n) => n % 2 ? make("span", "unbroken", part) : part);
const note = (...words) => make("p", "quiet small", words);

function scoreTable([header, ...rows], isBaseline = () => false) {
  return figures(header, rows.map((cells, n) => row("td", cells.map(unbroken), isBaseline(cells, n) && "baseline")));
}

function meaningOf(run, [name, judge, method]) {
  const graded = name === "exact_match" && run.brought.includes("correct");
  const meaning = graded ? "right, by the input's grades where it has them" : judge ? `judged by ${judge}` : MEANINGS.get(name) ?? method;
  return meaning && `${name}: ${meaning}. `;
}

function allScores(run) {
  return run.scores.length > 0 && [
    scoreTable([["Selector", ...run.metrics.map(([name]) => name)], ...run.scores], (_, n) => n >= run.selectors.length),
    note("Scores are in percent over the whole run, with a 95% interval in brackets",
      run.seeds > 1 && " and the spread over seeds after ±", ". ", run.metrics.map(metric => meaningOf(run, metric)),
      "random is what one sample scores on average, and oracle takes the best response to each question.")];
}

function showOpening(run) {
  const ranked = run.ranking.length > 0;
  fill(byId("title"), run.title);
  fill(byId("facts"), `${counted(run.questions, "question")}, with up to ${counted(run.samples, "response")} each`,
    run.seeds > 1 && `, under ${run.seeds} seeds`, ".");
  fill(byId("verdict"), withFlags(run.verdict));
  fill(byId("warnings"), run.warnings.map(warning => make("p", "notice", withFlags(`⚠ ${warning}`))));
  fill(byId("ranking"), ranked && [scoreTable(run.ranking, cells => !cells.at(-1)), note(meaningOf(run, run.metrics[0]), data.keys.ranking)]);
  fill(byId("selectors"), run.selectors.map(({name, does, caveat}) =>
    make("li", "", make("b", "", name), ` ${does}.`, caveat && [" ", make("span", "flag", `⚠ ${caveat}`)])));
  fill(byId("notes"), run.notes.map(words => make("li", "", withFlags(words))));
  for (const [id, draw] of Object.entries({curves, calibration})) {
    const element = byId(id);
    if (element.run !== run) Object.assign(fill(element, run[id].length > 0 && draw(run)), {run, hidden: !run[id].length});
  }
  fill(byId("remarks"), run.remarks.join(" "));
  fill(byId("scores"), allScores(run));
  byId("further").hidden = !run.scores.length;
  byId("further").open ||= !ranked;
}

// It is the same whichever run is shown.
function showAllRuns() {
  fill(byId("run"), data.runs.map(run => new Option(run.title, run.name)));
  byId("runs").hidden = data.runs.length < 2;
  if (byId("runs").hidden) return;
  const [header, ...rows] = data.allRuns;
  const linked = (title, n) => Object.assign(make("a", "", title), {href: `#${new URLSearchParams({run: data.runs[n].name})}`});
  fill(byId("all-runs"), scoreTable([header, ...rows.map(([title, ...cells], n) => [linked(title, n), ...cells])]),
    note(data.keys.allRuns), data.models.map(said => make("p", "", said)));
}
