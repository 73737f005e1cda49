// The data comes in blocks. What filters and counts need is parsed now; outlines and pictures when they are shown.
const $ = id => document.getElementById(id);
const parsed = script => JSON.parse(script.textContent);
const run = parsed(document.querySelector("script.run"));
const images = [], boxes = [];
const detailScripts = document.querySelectorAll("script.details"), detailBlocks = [];

document.querySelectorAll("script.facts").forEach((script, block) => parsed(script).forEach(([facts, rows], row) => {
  const image = { ...facts, block, row, number: images.length };
  image.boxes = rows.map((values, number) => {
    const box = { image, number, now: null };
    run.columns.forEach((name, column) => { box[name] = values[column]; });
    box.logged = box.now = STATES[box.state];
    boxes.push(box);
    return box;
  });
  images.push(image);
}));

const detailsOfImage = image => (detailBlocks[image.block] ??= parsed(detailScripts[image.block]))[image.row];
const detailsOfBox = box => detailsOfImage(box.image).boxes[box.number];

const isUsed = (image, minQuality) => image.corrected ? !image.left_out : image.quality >= minQuality;

// What becomes of a box in the label files: its verdict, or why it is not there.
function fate(box, verdict, minQuality) {
  if (!isUsed(box.image, minQuality)) return "low";
  if (verdict === "drop") return "drop";
  if (!box.writable) return "unwritable";
  if (verdict === "keep") return "keep";
  return run.marks_ignored ? "ignore" : "unmarked";
}

function count(state, minQuality) {
  const counts = { keep: 0, reliable: 0, ignore: 0, drop: 0, low: 0, unwritable: 0, unmarked: 0 };
  for (const box of boxes) {
    const kind = fate(box, box[state].verdict, minQuality);
    counts[kind]++;
    if (kind === "keep" && box[state].reliable) counts.reliable++;
  }
  counts.images = images.filter(image => isUsed(image, minQuality)).length;
  return counts;
}
