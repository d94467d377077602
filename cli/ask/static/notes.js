// Says in words what the check did with each sentence, and what the answer's score means.

import { $, el } from "./common.js";

const OUTCOMES = {
  kept: "kept as written",
  recited: "cited to another quote",
  quoted: "replaced by the quote's own words",
  dropped: "dropped",
};
const FAULTS = {
  unsupported: "no quote was found to support it",
  unjudged: "the judge gave no verdict on it",
  repeats_question: "it only repeats the question",
  repeats_answer: "it repeats an earlier sentence",
  yes_or_no: "it answers “why” with yes or no",
};

function drawSentence({ written, outcome, fault, shown }) {
  const done = OUTCOMES[outcome];
  const verdict = `${done[0].toUpperCase()}${done.slice(1)}${fault ? `, because ${FAULTS[fault]}` : ""}.`;
  const lines = [el("p", { class: "quiet" }, verdict)];
  if (shown !== written) lines.push(el("p", { class: "prose", dir: "auto" }, el("del", {}, written)));
  if (shown) lines.push(el("p", { class: "prose", dir: "auto" }, shown));
  return el("li", {}, ...lines);
}

function tally(checked) {
  const counts = Object.entries(OUTCOMES)
    .map(([name, done]) => [checked.filter(({ outcome }) => outcome === name).length, done])
    .filter(([count]) => count)
    .map(([count, done]) => `${count} ${done}`);
  return `Each sentence was checked against its quote: ${counts.join(", ")}.`;
}

/** A run's reward, or else the untrained system's relevance, which only one of several drafts has. */
export function scoreOf({ reward, scores }) {
  const [name, value] = reward === undefined ? ["relevance", scores?.relevance] : ["reward", reward];
  return value === undefined ? null : { name, value, label: `${name} ${value.toFixed(2)}` };
}

function explainReward(reward, answers) {
  const meaning = `The reward model scored this draft ${reward.toFixed(2)}. Only differences between rewards have a meaning`;
  const rivals = answers.filter((each) => each.answer && each.reward < reward - 0.005);
  if (!rivals.length) return `${meaning}, and there was no other answer to compare it with.`;
  // The model is trained so that a difference is the log-odds of a preference.
  const lead = reward - Math.max(...rivals.map((each) => each.reward));
  const chance = Math.min(99, Math.round(100 / (1 + Math.exp(-lead))));
  return `${meaning}: it gives this one a ${chance}% chance of being preferred to the next best of the ${answers.length} samples.`;
}

function explainScore(answers, best) {
  const score = scoreOf(answers[best]);
  if (!score) return "";
  if (score.name === "reward") return explainReward(score.value, answers);
  const rule = answers[best].checked
    ? "the one with most sentences that passed the check was chosen, and relevance broke ties"
    : "the most relevant was chosen";
  return `Its relevance is ${score.value.toFixed(2)}: the higher, the closer the search model finds it to the question, true or not. Of ${answers.length} drafts, ${rule}.`;
}

export function drawNotes(answers, best) {
  const { answer, checked = [] } = answers[best];
  $("notes").hidden = !answer && !checked.length;
  $("unchecked").hidden = checked.length > 0;
  $("check").hidden = !checked.length;
  $("check").open = false;
  $("check-summary").textContent = tally(checked);
  $("checked").replaceChildren(...checked.map(drawSentence));
  $("score").textContent = answer ? explainScore(answers, best) : "";
}
