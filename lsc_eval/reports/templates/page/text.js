// A text with its LaTeX typeset and its marks: doubtful sentences, the answer and a search's matches.
const DOUBTFUL = {claims: 0.5, fields: 0.8};  // below this support, or this share of the responses
const doubtful = (response, kind) => (response[kind] ?? []).filter(([, , share]) => share < DOUBTFUL[kind]);
const asWritten = () => byId("source").checked;

// Stretches to wrap in an element, by layer. An earlier layer goes around a later one.
function layersOf(source, latex, search) {
  const stretch = (tag, className) => ([start, end, support, verdict]) => ({start, end, tag, className, support, verdict});
  return [
    doubtful(source, "claims").map(stretch("span", "doubt")),
    latex.filter(([, , , style]) => style).map(([, start, , tag, end]) => ({start, end, tag})),
    source.span ? [stretch("mark", "answer")(source.span)] : [],
    matches(source.text, search).map(stretch("mark", "match")),
  ];
}

function wrapped({tag, className, end, support, verdict}, upTo, children) {
  const element = make(tag, className, children);
  if (verdict) element.dataset.verdict = verdict;
  if (support !== undefined && end <= upTo) element.dataset.support = verdict ?? support.toFixed(2);
  return element;
}

function marked(characters, from, to, [layer, ...inner]) {
  if (from >= to) return [];
  if (!layer) return characters.slice(from, to).join("");
  const nodes = [];
  let at = from;
  for (const stretch of layer) {
    const start = Math.max(stretch.start, at), end = Math.min(stretch.end, to);
    if (start >= end) continue;
    nodes.push(marked(characters, at, start, inner), wrapped(stretch, end, marked(characters, start, end, inner)));
    at = end;
  }
  return [nodes, marked(characters, at, to, inner)];
}

// What stands in for LaTeX is marked as a whole, unless a formula marks its answer itself.
function markedWhole(node, start, end, layers) {
  const own = layers.map(layer => layer.find(stretch => stretch.start < end && start < stretch.end));
  return own.filter(stretch => stretch && !(stretch.className === "answer" && node.querySelector?.(".answer")))
    .reduceRight((inner, stretch) => wrapped(stretch, end, inner), node);
}

// Gives a function from a stretch of the `source`, which has a text and may have places in it, to nodes.
function typeset(source, search = "") {
  const characters = [...source.text], latex = asWritten() ? [] : source.latex ?? [];
  const layers = layersOf(source, latex, search);
  return (from = 0, to = characters.length) => {
    const nodes = [];
    let at = from;
    for (const [start, end, shown] of latex) {
      if (end <= at || start >= to) continue;
      const node = typeof shown === "number" ? formula(shown) : shown, block = node.getAttribute?.("display") === "block";
      let before = start;
      while (block && before > at && characters[before - 1] === " ") before--;
      nodes.push(marked(characters, at, before, layers), node && markedWhole(node, start, end, layers));
      at = end;
      while (block && characters[at] === " ") at++;
      if (block && characters[at] === "\n") at++;  // a displayed formula ends its own line
    }
    return [nodes, marked(characters, at, to, layers)];
  };
}

// An element that "Show text as written" fills again.
const redrawn = (tag, className, draw) => Object.assign(make(tag, `${className} redrawn`, draw()), {draw});

// The start of a text, for one line. A formula is never cut in two.
function opening(source, search, length = 300) {
  const end = Math.max(length, source.latex?.findLast(([start]) => start < length)?.[1] ?? 0);
  return redrawn("bdi", "", () => [typeset(source, search)(0, end), [...source.text].length > end && "…"]);
}

// An answer, a reference or an option.
function value(question, text, length = Infinity, search = "") {
  return opening({text, latex: question.values?.find(([known]) => known === text)?.[1]}, search, length);
}
