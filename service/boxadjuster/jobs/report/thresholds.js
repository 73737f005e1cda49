// The totals, and the sliders that show what other thresholds would give.
const SLIDERS = {
  keep_above: { field: "p_box", of: "boxes", effect: "Keep from" },
  drop_below: { field: "p_text", of: "boxes", effect: "Drop under" },
  reliable_above: { field: "p_reading/p_given", read: pOfText, of: "boxes", effect: "Reliable from" },
  min_quality: { field: "quality", of: "images", effect: "Use images from" },
};
const BINS = 50, number = value => value.toLocaleString("en");
const flag = name => "--" + name.replace("_", "-");
const written = count("logged", run.limits.min_quality);
const TOTALS = {
  images: "images in the label files", keep: "labels kept", reliable: "with reliable text", ignore: "marked to ignore", drop: "dropped",
  low: "boxes left out with their images", unmarked: "left out: the format cannot ignore", unwritable: "left out: no coordinates",
};
const worthShowing = (name, counts) => ["images", "keep", "reliable", "ignore", "drop"].includes(name) || counts[name] || written[name];

function showTotals() {
  $("totals").replaceChildren(...Object.keys(TOTALS).filter(name => worthShowing(name, written)).map(name =>
    element("div", { className: name }, element("b", { id: "total-" + name }, number(written[name])), TOTALS[name])));
}

function makeSliders(onChange) {
  const judged = boxes.filter(box => !box.fixed);
  for (const [name, slider] of Object.entries(SLIDERS)) {
    const bins = Array(BINS).fill(0), read = slider.read ?? (item => item[slider.field]);
    for (const item of slider.of === "images" ? images : judged) bins[Math.min(Math.floor(read(item) * BINS + 1e-9), BINS - 1)]++;
    const peak = Math.sqrt(Math.max(...bins, 1));  // on a linear scale, the sure ones would hide the rest
    slider.bars = bins.map((size, bin) => drawn("rect", { x: bin, y: 1 - Math.sqrt(size) / peak, width: 0.88, height: Math.sqrt(size) / peak },
      drawn("title", {}, `${(bin / BINS).toFixed(2)} to ${((bin + 1) / BINS).toFixed(2)}: ${number(size)} ${slider.of}`)));
    slider.mark = drawn("line", { y1: 0, y2: 1 });
    slider.inputs = [["range", name, 0.01], ["number", name + "-number", "any"]].map(([type, id, step]) => element("input", {
      type, id, step, min: 0, max: 1, ariaLabel: flag(name),
      oninput: ({ target }) => target.value !== "" && target.validity.valid && onChange(name, target.value),
    }));
    $("sliders").append(element("div", {}, `${slider.effect} `, element("code", {}, slider.field), " ", slider.inputs[1],
      drawn("svg", { viewBox: `0 0 ${BINS} 1`, preserveAspectRatio: "none", role: "img", "aria-label": `Histogram of ${slider.field}` }, ...slider.bars, slider.mark),
      slider.inputs[0]));
  }
  $("copy").onclick = async () => {
    getSelection().selectAllChildren($("flags"));
    await navigator.clipboard.writeText($("flags").textContent);
    $("copy").textContent = "Copied";
  };
}

function applyThresholds(limits) {
  const asRun = ["keep_above", "drop_below", "reliable_above"].every(name => limits[name] === run.limits[name]);
  for (const box of boxes) {
    const now = asRun || box.fixed ? null : decide(box, limits);
    box.now = run.only_reliable && now === STATES.keep ? STATES.ignore : now ?? box.logged;
  }
  for (const [name, { bars, mark, inputs }] of Object.entries(SLIDERS)) {
    bars.forEach((bar, bin) => bar.classList.toggle("under", (bin + 0.5) / BINS < limits[name]));
    for (const end of ["x1", "x2"]) mark.setAttribute(end, limits[name] * BINS);
    for (const input of inputs) if (input.valueAsNumber !== limits[name]) input.value = limits[name];
  }
  const counts = count("now", limits.min_quality);
  $("counts").replaceChildren("With these thresholds: ", ...Object.keys(TOTALS).filter(name => worthShowing(name, counts)).flatMap((name, index) => {
    const change = counts[name] - written[name];
    return [index ? " · " : "", element("b", { id: "count-" + name, className: name }, number(counts[name])), " " + TOTALS[name],
      ...(change ? [" ", element("span", { className: "would" }, (change > 0 ? "+" : "−") + number(Math.abs(change)))] : [])];
  }));
  $("flags").textContent = Object.keys(SLIDERS).map(name => `${flag(name)} ${limits[name]}`).join(" ");
  $("copy").textContent = "Copy";
}
