// What refinement/verdicts.py decides at other thresholds. A test compares the two.
// Whatever does not depend on a threshold is settled there: `at_best` and `at_worst` are its answers at the extremes.
const pOfText = box => box.given_text && box.text === box.given_text ? box.p_given : box.p_reading;

function decide(box, limits) {
  const best = STATES[box.at_best], worst = STATES[box.at_worst], fits = box.p_box >= limits.keep_above;
  if (worst.verdict === "keep") return worst;
  if (best.verdict === "keep" && fits) return pOfText(box) >= limits.reliable_above ? best : STATES.keep;
  return box.outcome === "found" || box.p_text < limits.drop_below ? worst : STATES.ignore;
}

const STATES = {
  reliable: { verdict: "keep", reliable: true }, keep: { verdict: "keep", reliable: false },
  ignore: { verdict: "ignore", reliable: false }, drop: { verdict: "drop", reliable: false },
};
