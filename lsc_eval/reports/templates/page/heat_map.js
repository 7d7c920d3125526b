// How alike a question's responses are, for one selector at a time.
const WITH_DIGITS = 12;  // responses; a larger map has small cells, and gives a value when one is pointed at
const mapState = {open: true, selector: null};  // it lasts from one question to the next

function mapTable(question, {among, matrix}, chosen, goTo, readout) {
  const pairs = matrix.flatMap((line, i) => line.filter((_, j) => i !== j));
  const lowest = Math.min(...pairs), highest = Math.max(...pairs), large = among.length > WITH_DIGITS;
  const digits = highest - lowest < 0.1 && highest > lowest ? 3 : 2;
  function heading(index, withGrade) {
    const response = question.responses[index];
    return make("th", index === chosen ? "chosen" : grade(response),
      button("plain", () => goTo(index), index, withGrade && response.right !== undefined && GRADES[grade(response)][0]));
  }
  const rows = matrix.map((line, i) => make("tr", among[i] === chosen && "chosen", heading(among[i], true), line.map((similarity, j) => {
    const cell = make("td", "", !large && similarity.toFixed(digits));
    const depth = highest > lowest ? Math.min(1, (similarity - lowest) / (highest - lowest)) : similarity;
    cell.style.background = `rgb(70 130 200 / ${0.05 + 0.75 * depth})`;
    cell.onpointerenter = () => fill(readout, `Responses ${among[i]} and ${among[j]}: ${similarity.toFixed(digits)}`);
    return cell;
  })));
  fill(readout, pairs.length > 0 && `Darker is more alike. Pairs range from ${lowest.toFixed(digits)} to ${highest.toFixed(digits)}.`);
  return make("div", "scrolls", make("table", large && "large", make("tr", "", make("th"), among.map(index => heading(index, !large))), rows));
}

function heatMap(run, question, goTo, [name, found]) {
  const choice = choiceOf(question, name), readout = make("p", "quiet small");
  const compared = selectorOf(run, name).compared[choice.used ?? ""];
  const silent = found.among.filter(index => question.responses[index].parts?.every(([kind]) => kind !== "reply")).length;
  return [
    make("p", "small compared", compared && `${name} compared ${compared}. `,
      silent > 0 && question.shown !== "record" && `${silent} of these ${found.among.length} responses gave no reply. `,
      "It chose ", make("span", "tag", `response ${choice.index}`), "."),
    mapTable(question, found, choice.index, goTo, readout), readout];
}

function heatMaps(run, question, goTo) {
  const maps = question.similarities, shown = make("div");
  if (!maps.length) return null;
  const menu = make("select", "", maps.map(([name]) => new Option(name, name, false, name === mapState.selector)));
  const draw = () => fill(shown, heatMap(run, question, goTo, maps[menu.selectedIndex]));
  menu.oninput = () => { mapState.selector = menu.value; draw(); };
  draw();
  const map = make("details", "map", make("summary", "", "How alike the responses are"),
    maps.length > 1 && make("label", "small", "For the selector ", menu), shown);
  return Object.assign(map, {open: mapState.open, ontoggle: () => { mapState.open = map.open; }});
}
