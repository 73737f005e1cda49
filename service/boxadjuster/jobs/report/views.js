// The three views: boxes, images, and one image. All that chooses one is in the address, so Back and Reload keep it.
const PAGE = { boxes: 60, images: 12 }, FILTERS = ["verdict", "outcome", "order", "search"];
const DEFAULTS = { view: "boxes", verdict: written.keep ? "keep" : "any", outcome: "any", order: "doubt", search: "", page: 1, image: "", box: "", tuning: "open", ...run.limits };
const main = document.querySelector("main");
let state;

function readAddress() {
  state = { ...DEFAULTS };
  for (const [name, text] of new URLSearchParams(location.hash.slice(1))) {
    const value = typeof DEFAULTS[name] === "number" ? Number(text) : text;
    const choices = name === "view" ? Object.keys(PAGE) : $(name)?.options && [...$(name).options].map(option => option.value);
    if (choices ? choices.includes(value) : name in SLIDERS ? value >= 0 && value <= 1 : !Number.isNaN(value)) state[name] = value;
  }
}

const address = changes => "#" + new URLSearchParams(Object.entries({ ...state, ...changes }).filter(([name, value]) => value !== DEFAULTS[name]));

// A slider or a key changes the present entry of the history. Anything else makes a new one.
let saving;
function save() {
  saving = clearTimeout(saving);
  history.replaceState(null, "", address({}));
}

function adjust(changes) {
  Object.assign(state, changes);
  clearTimeout(saving);
  try { save(); } catch { saving = setTimeout(save, 500); }  // Safari limits how often
}

function go(changes) {
  history.pushState(null, "", address(changes));
  readAddress();
  show();
  scrollTo(0, 0);
}

function link(changes, ...children) {
  return leadTo(element("a", {}, ...children), changes);
}

function leadTo(anchor, changes) {
  return Object.assign(anchor, { href: address(changes), onclick: event => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  } });
}

const NOT_WRITTEN = {
  ignore: "marked to ignore", drop: "left out", low: "left out with its image",
  unmarked: "left out, as the format cannot mark a box to ignore", unwritable: "left out, as it has no usable coordinates",
};
const isChanged = box => box.now !== box.logged;
const verdictWords = now => now.verdict + (now.verdict !== "keep" ? "" : now.reliable ? ", reliable text" : ", doubtful text");
const text = words => element("span", { className: "text" }, words);

function numbersOf(box) {
  const { score } = detailsOfBox(box), fixed = name => `${name} ${box[name].toFixed(2)}`;
  return [...(box.fixed ? [] : ["p_label", "p_box", "p_text", "p_reading", ...(box.given_text ? ["p_given"] : [])].map(fixed)),
    ...(score === undefined ? [] : [`score ${score.toFixed(2)}`])].join(" · ");
}

function card(box) {
  const { doubts = [], reason, sources } = detailsOfBox(box), area = areaOf(box, 0.3);
  const held = fate(box, box.logged.verdict, run.limits.min_quality), place = { image: String(box.image.number), box: String(box.number) };
  const done = box.logged.verdict === "keep" ? reason : box.fixed ? "" : box.outcome;
  const confidence = box.fixed ? "" : `confidence ${sources.length ? box.confidence_before.toFixed(2) + " → " : ""}${box.confidence.toFixed(2)}`;
  return element("article", {},
    Object.assign(link(place, ...(sources.length ? [view(box.image, area, "input", ...inputOutlines(box))] : []),
      view(box.image, area, "result", resultOutline(box))), { title: "Open the image at this box" }),
    element("div", { className: "held" }, "Label file: ", held === "keep" ? text(box.text) : NOT_WRITTEN[held],
      ...(held !== "keep" && box.text && box.outcome !== "passed" ? ["; best guess ", text(box.text)] : [])),
    element("div", {}, element("b", { className: box.logged.verdict }, verdictWords(box.logged)),
      element("span", { className: "why" }, doubts.length ? ": " + doubts.join("; ") : "")),
    isChanged(box) ? element("div", { className: "would" }, "With these thresholds: " + verdictWords(box.now)) : "",
    element("small", { className: "numbers" }, numbersOf(box)),
    element("small", {}, [done, confidence].filter(Boolean).map(words => words + " · ").join(""), link(place, box.image.name)));
}

function describe(image) {
  const size = test => number(image.boxes.filter(test).length), found = size(box => box.outcome === "found");
  return ["keep", "ignore", "drop"].map(verdict => `${size(box => box.now.verdict === verdict)} ${verdict}`).join(", ") +
    (found === "0" ? "" : `; ${found} found`) + ` · mean p_label ${image.p_label.toFixed(2)} · quality ${image.quality.toFixed(2)}` +
    (image.corrected ? " · corrected by a person" : "") + (isUsed(image, state.min_quality) ? "" : " · left out") +
    (detailsOfImage(image).problem ? ` · no picture: ${detailsOfImage(image).problem}` : "");
}

const overlay = image => all(image.boxes.map(resultOutline), drawn("g", {}));

function imageCard(image) {
  const place = { image: String(image.number), box: "" };
  return element("article", { className: "image" }, link(place, view(image, wholeOf(image), image.name, overlay(image))),
    link(place, image.name), element("small", {}, describe(image)));
}

const VERDICTS = { any: () => true, reliable: box => box.now.reliable, unreliable: box => box.now === STATES.keep, changed: isChanged };
const doubtRank = box => box.outcome === "passed" ? 2 : box.p_label;
const RANKS = {
  boxes: { doubt: doubtRank, sure: box => -box.p_label, gain: box => box.confidence_before - box.confidence },
  images: { doubt: image => image.p_label, sure: image => -image.p_label,
    gain: image => image.boxes.reduce((sum, box) => sum + box.confidence_before - box.confidence, 0) },
};
const sorted = {};

function inOrder() {
  const items = state.view === "boxes" ? boxes : images, rank = RANKS[state.view][state.order];
  return !rank ? items : sorted[state.view + state.order] ??= items.map(item => [rank(item), item]).sort((a, b) => a[0] - b[0]).map(pair => pair[1]);
}

function matching() {
  const words = state.search.toLowerCase(), has = text => text.toLowerCase().includes(words);
  const fits = box => (state.outcome === "any" || box.outcome === state.outcome) &&
    (!words || has(box.text) || has(box.given_text) || has(box.reading) || has(box.image.name));
  if (state.view === "images") return inOrder().filter(image => (state.outcome === "any" && has(image.name)) || image.boxes.some(fits));
  const judged = VERDICTS[state.verdict] ?? (box => box.now.verdict === state.verdict);
  return inOrder().filter(box => judged(box) && fits(box) && (state.verdict === "any" || isUsed(box.image, state.min_quality)));
}

function showList() {
  const shown = matching(), size = PAGE[state.view], pages = Math.max(Math.ceil(shown.length / size), 1);
  const page = Math.min(Math.max(Math.round(state.page), 1), pages), start = (page - 1) * size, end = Math.min(start + size, shown.length);
  main.replaceChildren(...shown.slice(start, end).map(state.view === "boxes" ? card : imageCard));
  $("position").textContent = shown.length ? `${number(start + 1)}–${number(end)} of ${number(shown.length)}` : "Nothing matches";
  Object.assign($("previous"), { disabled: page === 1, onclick: () => go({ page: page - 1 }) });
  Object.assign($("next"), { disabled: page === pages, onclick: () => go({ page: page + 1 }) });
  for (const name of FILTERS) if ($(name).value !== state[name]) $(name).value = state[name];
  $("verdict").parentNode.hidden = state.view === "images";
  for (const view of Object.keys(PAGE)) leadTo($(view + "-tab"), { view, page: 1 }).ariaCurrent = String(view === state.view);
  $("tuning").open = state.tuning === "open";
}

function showImage(image) {
  const shapes = overlay(image), inputs = drawn("g", {}), chosen = element("div", {});
  const svg = view(image, wholeOf(image), image.name, shapes, inputs), zoom = zoomable(svg);
  const button = (label, onclick) => element("button", { onclick }, label);
  const rows = image.boxes.map(box => element("li", { onclick: () => choose(box, true) },
    element("button", {}, text(box.text || "–")), element("span", { className: box.now.verdict }, box.now.verdict), box.fixed ? "" : box.p_label.toFixed(2)));

  function choose(box, approach) {
    adjust({ box: String(box.number) });
    rows.forEach((row, index) => { row.ariaCurrent = String(shapes.children[index].classList.toggle("chosen", index === box.number)); });
    inputs.replaceChildren(...inputOutlines(box));
    chosen.replaceChildren(card(box));
    rows[box.number].scrollIntoView({ block: "nearest" });
    if (approach) svg.setAttribute("viewBox", areaOf(box, 4).join(" "));
  }

  svg.id = "whole";
  image.boxes.forEach(box => {
    shapes.children[box.number].append(drawn("title", {}, `${box.text} (${box.now.verdict})`));
    shapes.children[box.number].onclick = () => choose(box, false);
  });
  const byDoubt = [...image.boxes].sort((a, b) => (b.now.verdict === "keep") - (a.now.verdict === "keep") || doubtRank(a) - doubtRank(b));
  main.replaceChildren(
    element("div", { className: "bar" }, link({ image: "", box: "" }, `← All ${state.view}`), element("h2", {}, image.name), element("small", {}, describe(image)),
      element("span", {}, button("Whole image", () => svg.setAttribute("viewBox", wholeOf(image).join(" "))), " ", button("Zoom in", () => zoom(0.6)), " ", button("Zoom out", () => zoom(1 / 0.6)))),
    svg, element("aside", {}, chosen, element("small", {}, "Kept labels first, by p_label"), all(byDoubt.map(box => rows[box.number]), element("ol", {}))));
  if (image.boxes[state.box]?.image) choose(image.boxes[state.box], true);
}

function show() {
  const image = images[state.image]?.boxes ? images[state.image] : null;
  applyThresholds(state);
  document.querySelector("header").hidden = $("filters").hidden = main.classList.toggle("viewer", image !== null);
  if (image) showImage(image); else showList();
}

for (const [kind, words] of Object.entries({ keep: "keep", ignore: "ignore", drop: "drop", "keep found": "found (dashed)", input: "input box" }))
  $("legend").append(element("span", {}, drawn("svg", { viewBox: "0 0 24 14" }, outline([3, 3, 21, 3, 21, 11, 3, 11], kind)), words));
showTotals();
makeSliders((name, value) => { adjust({ [name]: Number(value), page: 1 }); show(); });
for (const name of ["verdict", "outcome", "order"]) $(name).onchange = () => go({ [name]: $(name).value, page: 1 });
$("search").oninput = () => { adjust({ search: $("search").value, page: 1 }); show(); };
$("reset").onclick = () => go({ ...run.limits, page: 1 });
$("tuning").ontoggle = () => adjust({ tuning: $("tuning").open ? "open" : "closed" });
addEventListener("popstate", () => { readAddress(); show(); });
readAddress();
show();
