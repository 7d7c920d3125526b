// A run's score against the number of samples, and its accuracy against confidence.
const MOST_CURVES = 5;  // the table has every selector
const BASELINES = new Map([["oracle", ["best possible", "1 3"]], ["random", ["one sample", "5 3"]]]);
const percent = (share, digits = 0) => (100 * share).toFixed(digits);

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

// Ticks are [value, words], and the outer ones are the limits. A point is [x, y, words, radius].
function chart(name, width, height, xTicks, yTicks, lines) {
  const scale = (ticks, from, to) => value => from + (to - from) * (value - ticks[0][0]) / (ticks.at(-1)[0] - ticks[0][0]);
  const x = scale(xTicks, 40, width - 18), y = scale(yTicks, height - 24, 10);
  return shape("svg", {viewBox: `0 0 ${width} ${height}`, width, role: "img", "aria-label": name},
    xTicks.map(([at, words]) => shape("text", {x: x(at), y: height - 4, "text-anchor": "middle"}, words)),
    yTicks.map(([at, words]) => [shape("text", {x: 33, y: y(at) + 4, "text-anchor": "end"}, words),
      shape("path", {d: `M40 ${y(at)}H${width - 18}`, stroke: "#e6e9ee"})]),
    lines.toReversed().map(({points, colour = "#777", dashes = "none"}) => [
      shape("polyline", {points: points.map(([a, b]) => [x(a), y(b)]), fill: "none", stroke: colour, "stroke-width": 1.5, "stroke-dasharray": dashes}),
      points.map(([a, b, words, r]) => r && shape("circle", {cx: x(a), cy: y(b), r, fill: colour}, shape("title", {}, words)))]));
}

function curves(run) {
  const place = ([name]) => run.ranked.includes(name) ? run.ranked.indexOf(name) : run.ranked.length;
  const all = run.curves.toSorted((a, b) => place(a) - place(b)), metric = run.metrics[0][0];
  const label = name => BASELINES.get(name)?.[0] ?? markedName(run, name), sizes = all[0][1].map(([k]) => k);
  // Selectors with one curve share a line. The first response's is that of one sample.
  const selectors = grouped(all.filter(([name]) => run.ranked.includes(name)), ([, points]) => String(points));
  const lines = [...selectors.slice(0, MOST_CURVES), ...all.filter(([name]) => BASELINES.has(name)).map(own => [own])].map(own => {
    const [name, points] = own[0], words = own.map(([name]) => label(name)).join(", ");
    return {words, colour: selectorOf(run, name)?.colour, dashes: BASELINES.get(name)?.[1],
      points: points.map(([k, score]) => [Math.log2(k), score, `${words}: ${percent(score, 1)} with ${counted(k, "sample")}`, 2.5])};
  });
  const scores = lines.flatMap(line => line.points.map(([, score]) => score)), range = Math.max(...scores) - Math.min(...scores);
  const step = [0.01, 0.02, 0.05, 0.1].find(own => range < 5 * own) ?? 0.2;
  const high = Math.max(Math.ceil(Math.max(...scores) / step), 1), low = Math.min(Math.floor(Math.min(...scores) / step), high - 1);
  const ticks = sizes.filter(k => k === sizes.at(-1) || 1.24 * k < sizes.at(-1)).map(k => [Math.log2(k), k]);
  return [make("h3", "", "Score against samples"),
    chart(`${metric} against the number of samples`, 340, 190, ticks,
      Array.from({length: high - low + 1}, (_, n) => [(low + n) * step, `${percent((low + n) * step)}%`]), lines),
    make("p", "picks small legend", lines.map(({words, colour, dashes}) => make("span", "",
      shape("svg", {width: 22, height: 8}, shape("path", {d: "M0 4H18", stroke: colour ?? "#777", "stroke-width": 2, "stroke-dasharray": dashes ?? "none"})), words))),
    note(`${metric}, as a mean over random subsets of the samples. The scores above give ties to the first response, so they can differ from a curve's end.`),
    make("details", "small", make("summary", "", "As a table"),
      scoreTable([["Samples", ...sizes], ...all.map(([name, points]) => [label(name), ...points.map(([, score]) => percent(score, 1))])]))];
}

function calibration(run) {
  const ticks = [[0, "0%"], [0.5, "50%"], [1, "100%"]];
  return [make("h3", "", "Accuracy against confidence"), make("div", "picks", run.calibration.map(({name, bins, ece, auroc}) => {
    const total = bins.reduce((sum, [, , count]) => sum + count, 0);
    const points = bins.map(([said, right, count]) => [said, right,
      `Confidence ${percent(said)}%: ${percent(right)}% right, of ${counted(count, "choice")}`, Math.sqrt(3 + 50 * count / total)]);
    return make("figure", "small", make("b", "", markedName(run, name)),
      chart(`Accuracy against confidence for ${name}`, 160, 132, ticks, ticks,
        [{points, colour: selectorOf(run, name).colour}, {points: [[0, 0], [1, 1]], dashes: "5 3"}]),
      make("div", "", `ECE ${ece}`), make("div", "", `AUROC ${auroc}`));
  })), note("Below the dashed line, a selector is too sure. A larger dot holds more questions. "
    + "ECE is the mean gap from the line, and AUROC the chance that a right choice is surer than a wrong one.")];
}
