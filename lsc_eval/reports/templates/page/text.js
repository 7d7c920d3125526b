// Users' and models' text enters the page only as text nodes, or as formulas that `copied` rebuilds.
const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Children that are false, null or undefined are left out.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children.flat()) if (child || child === 0) element.append(child);
  return element;
}

function grouped(items, key) {
  const groups = new Map();
  for (const item of items) groups.set(key(item), [...groups.get(key(item)) ?? [], item]);
  return [...groups.values()];
}

const MATHML = "http://www.w3.org/1998/Math/MathML";
const ELEMENTS = /^m(ath|i|n|o|text|space|row|frac|sqrt|root|sub|sup|subsup|under|over|underover|table|tr|td|enclose|padded|multiscripts|prescripts|style)$/;
const ATTRIBUTES = /^(class|display|displaystyle|scriptlevel|mathvariant|notation|accent|accentunder|stretchy|symmetric|largeop|movablelimits|form|[lr]space|(min|max)size|linethickness|columnspan|width)$/;
const STYLES = /^(text-align|justify-items|padding|border|math-|font-(style|weight))/;

function copied(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.textContent;
  const element = document.createElementNS(MATHML, ELEMENTS.test(node.localName) ? node.localName : "mrow");
  for (const {name, value} of node.attributes) if (ATTRIBUTES.test(name)) element.setAttribute(name, value);
  for (const name of node.style ?? []) if (STYLES.test(name)) element.style.setProperty(name, node.style.getPropertyValue(name));
  element.append(...[...node.childNodes].map(copied));
  return element;
}

function formula(number) {
  const inert = document.createElement("template");
  inert.innerHTML = data.maths[number];
  return copied(inert.content.firstChild);
}

// A text with its formulas typeset and its `span` marked. Places count characters as Python does.
function typeset(text, maths = [], span = [0, 0]) {
  const characters = [...text], [from, to] = span, nodes = [];
  const slice = (start, end) => characters.slice(start, end).join("");
  let at = 0;
  function plain(end) {
    const [start, stop] = [from, to].map(place => Math.min(Math.max(place, at), end));
    nodes.push(slice(at, start), start < stop && make("mark", "", slice(start, stop)), slice(stop, end));
  }
  for (const [start, end, number] of byId("source").checked ? [] : maths) {
    const math = formula(number), block = math.getAttribute("display") === "block";
    let before = start;
    while (block && before > at && characters[before - 1] === " ") before--;
    plain(before);
    nodes.push(from < end && start < to && !math.querySelector(".answer") ? make("mark", "", math) : math);
    at = end + (block && characters[end] === "\n");  // a displayed formula ends its own line
  }
  plain(characters.length);
  return nodes;
}

// The start of a text, for one line. A formula is never cut in two.
function opening(text, maths = [], length = 300) {
  const kept = maths.filter(([start]) => start < length), characters = [...text];
  const end = Math.max(length, kept.at(-1)?.[1] ?? 0);
  return [...typeset(characters.slice(0, end).join(""), kept), end < characters.length && "…"];
}

// An answer, a reference or an option.
function value(question, text, length = Infinity) {
  return make("bdi", "", opening(text, question.values?.find(([known]) => known === text)?.[1], length));
}
