// A long text is folded into a window on it. Unfolding and folding leave the lines in view where they are.
const topOf = element => element.getBoundingClientRect().top;

// Its window opens on a search's match, else on the answer, else at its start or its end.
function textBox(className, draw, atEnd = false) {
  const text = Object.assign(redrawn("div", `text ${className}`, draw), {atEnd});
  const fold = button("fold", () => toggle(text, fold), "Show the whole text");
  return make("div", "box", text, make("div", "folds small", fold,
    button("start", () => moveTo(text, 0), "Start"),
    button("end", () => moveTo(text, placeIn(text, ".answer") ?? text.scrollHeight), text.querySelector(".answer") ? "Answer" : "End")));
}

// How far down the whole of a text an element lies, if it has one.
function placeIn(text, selector) {
  const element = text.querySelector(selector);
  return element && topOf(element) - topOf(text) + text.scrollTop;
}

// The page follows as far as it must, which for an unfolded text is all the way.
function moveTo(text, place) {
  text.scrollTop = place - text.clientHeight * 0.6;
  const y = topOf(text) + place - text.scrollTop;
  if (y < 80 || y > innerHeight - 40) scrollBy(0, y - innerHeight / 3);
}

function toggle(text, fold) {
  const origin = topOf(text) - text.scrollTop, read = Math.min(topOf(fold), text.getBoundingClientRect().bottom) - origin;
  const whole = text.classList.toggle("whole");
  fold.textContent = whole ? "Fold the text" : "Show the whole text";
  text.scrollTop = read - text.clientHeight;
  scrollBy(0, topOf(text) - text.scrollTop - origin);
}

// It measures all before it changes any, so that the page is laid out once.
function foldLongTexts(elements) {
  const texts = elements.flatMap(element => [...element.querySelectorAll(".box > .text")])
    .filter(text => text.scrollHeight > text.clientHeight + 2);
  const places = texts.map(text => {
    const mark = placeIn(text, ".match") ?? placeIn(text, ".answer");
    return mark !== null ? mark - text.clientHeight * 0.6 : text.atEnd ? text.scrollHeight : 0;
  });
  texts.forEach((text, n) => { text.scrollTop = places[n]; });
  for (const text of texts) text.classList.add("long");
}

// An answer that is in view stays where it is. Any other window stays as far along its text as it was.
function redrawTexts() {
  const texts = [...document.querySelectorAll(".redrawn")], room = text => text.scrollHeight - text.clientHeight;
  const states = texts.map(text => {
    const depth = (placeIn(text, ".answer") ?? NaN) - text.scrollTop, seen = depth >= 0 && depth < text.clientHeight;
    return {text, depth, seen, y: topOf(text) + depth, share: text.scrollTop && text.scrollTop / room(text)};
  });
  for (const text of texts) fill(text, text.draw());
  foldLongTexts([byId("question")]);
  for (const {text, depth, seen, share} of states) text.scrollTop = seen ? placeIn(text, ".answer") - depth : share * room(text);
  const read = states.find(({seen, y}) => seen && y > 0 && y < innerHeight);
  if (read) scrollBy(0, topOf(read.text) + placeIn(read.text, ".answer") - read.text.scrollTop - read.y);
}
