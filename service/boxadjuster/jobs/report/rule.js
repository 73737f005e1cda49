// The verdict and the reliable flag that refinement/verdicts.py gives a box. A test compares the two.
function decide(box, limits) {
  const trusted = box.text_mode === "trusted";
  if (trusted && box.given_text) return { verdict: "keep", reliable: true };
  const good = box.p_box >= limits.keep_above;
  const reliable = good && box.reading !== "" && box.p_reading >= limits.reliable_above;
  const legible = box.reading !== "" && !box.reading.includes("\ufffd");
  if (good && (legible || (box.given_text && !reliable))) return { verdict: "keep", reliable };
  return { verdict: !box.foreign && !trusted && box.p_text < limits.drop_below ? "drop" : "ignore", reliable: false };
}
