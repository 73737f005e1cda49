function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);  // strings become text nodes, never markup
  return node;
}

function drawn(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function all(nodes, parent) {  // there may be more than a call has room for
  for (const node of nodes) parent.append(node);
  return parent;
}

const outline = (points, kind) => drawn("polygon", { points: points.join(" "), class: kind });
const resultOutline = box => outline(detailsOfBox(box).points, box.now.verdict + (box.outcome === "found" ? " found" : ""));

function inputOutlines(box) {
  const { sources, steps = [] } = detailsOfBox(box), { inputs } = detailsOfImage(box.image);
  return [...steps.map(points => outline(points, "step")), ...sources.map(index => outline(inputs[index], "input"))];
}

// Coordinates count from the centre of the first pixel.
function picture(image) {
  const { link } = detailsOfImage(image);
  if (!link) return "";
  const node = drawn("image", { href: link, x: -0.5, y: -0.5, width: image.width, height: image.height, preserveAspectRatio: "none" });
  node.onerror = () => Object.assign($("notice"), {
    hidden: false, textContent: `Some pictures are in the folder ${run.folder}, which must lie beside this file.` });
  return node;
}

const wholeOf = image => [0, 0, image.width, image.height];

// A box and its inputs, with a margin in units of their shorter side.
function areaOf(box, margin) {
  const { points, sources } = detailsOfBox(box), { inputs } = detailsOfImage(box.image);
  const numbers = [points, ...sources.map(index => inputs[index])].flat();
  if (!numbers.length) return wholeOf(box.image);
  const [xs, ys] = [0, 1].map(axis => numbers.filter((_, index) => index % 2 === axis));
  const x = Math.min(...xs), y = Math.min(...ys), width = Math.max(...xs) - x, height = Math.max(...ys) - y;
  const room = margin * (Math.min(width, height) + 10);
  return [x - room, y - room, width + 2 * room, height + 2 * room];
}

const view = (image, area, label, ...shapes) =>
  drawn("svg", { viewBox: area.join(" "), role: "img", "aria-label": label }, picture(image), ...shapes);

// The wheel zooms and dragging pans. Returns the function that zooms about the centre.
function zoomable(svg) {
  const area = () => svg.viewBox.baseVal;
  const at = event => new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
  function zoom(factor, { x, y } = { x: area().x + area().width / 2, y: area().y + area().height / 2 }) {
    const old = area();
    if (old.width * factor < 4 || old.width * factor > 1e6) return;
    svg.setAttribute("viewBox", [x + (old.x - x) * factor, y + (old.y - y) * factor, old.width * factor, old.height * factor].join(" "));
  }
  let held = null;
  svg.addEventListener("wheel", event => {
    event.preventDefault();
    zoom(Math.exp(Math.max(Math.min(event.deltaY * (event.deltaMode ? 30 : 1), 150), -150) / 500), at(event));
  }, { passive: false });
  svg.onpointerdown = event => { held = at(event); };
  svg.onpointerup = svg.onpointerleave = () => { held = null; };
  svg.onpointermove = event => {
    if (!held) return;
    const now = at(event), old = area();
    svg.setAttribute("viewBox", [old.x + held.x - now.x, old.y + held.y - now.y, old.width, old.height].join(" "));
  };
  return zoom;
}
