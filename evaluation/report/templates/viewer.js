// The episode viewer. Text from pages and models enters the page only as text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const { systems, questions: tested, training } = JSON.parse(byId("viewer-data").textContent);
const questions = [...tested, ...training];
const labelsOf = (question) => question.labels ?? systems.map((system) => system.label);
const signed = (number) => `${number < 0 ? "" : "+"}${number.toFixed(2)}`;
const view = {
  question: 0,
  system: Math.max(0, systems.findIndex((system) => system.name === "best_of_n")),
  step: 0,
};
const NO_EPISODE = { answer: "", references: [], steps: [] };
const currentEpisode = () => questions[view.question].episodes[view.system] ?? NO_EPISODE;
const clamp = (index, length) => Math.max(0, Math.min(index, length - 1));

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function press(buttons, chosen) {
  buttons.forEach((button, index) => button.setAttribute("aria-pressed", index === chosen));
}

function citation(marker, references, index) {
  const reference = references[Number(marker.slice(1, -1)) - 1];
  const content = reference
    ? [element("b", {}, reference.title), reference.extract]
    : ["There is no such reference."];
  const quote = element("span", { className: "quote", id: `quote-${index}`, role: "tooltip" }, ...content);
  const className = reference ? "citation" : "citation broken";
  const node = element("span", { className, tabIndex: 0 }, marker, quote);
  node.setAttribute("aria-describedby", quote.id);
  return node;
}

function answerParts({ answer, references }) {
  if (!answer.trim()) return [element("span", { className: "muted" }, "No answer.")];
  // Splitting on a captured pattern leaves the markers at the odd positions.
  const parts = answer.split(/(`[^`]*`|\[\d{1,9}\])/);
  return parts.map((part, index) => (index % 2 && part.startsWith("[") ? citation(part, references, index) : part));
}

function referenceItem({ title, url, extract }) {
  const isWeb = /^https?:\/\//i.test(url ?? "");
  const address = isWeb ? element("a", { href: url, rel: "noreferrer", target: "_blank" }, url) : url ?? "";
  return element("li", {}, element("b", {}, title), element("small", {}, address), element("blockquote", {}, extract));
}

function outcomeTags(episode) {
  const tag = (text, kind = "") => element("span", { className: `tag ${kind}` }, text);
  if (episode === NO_EPISODE) return [tag("no episode")];
  const tags = [];
  if (episode.correct !== null) tags.push(episode.correct ? tag("correct", "good") : tag("not correct", "bad"));
  if (episode.reward !== null) tags.push(tag(`reward ${episode.reward.toFixed(2)}`));
  if ("advantage" in episode) tags.push(tag(`advantage ${signed(episode.advantage)}`));
  return [...tags, tag(`ended: ${episode.stop_reason.replace("_", " ")}`), tag(`source: ${episode.source}`)];
}

function showStep(step) {
  const { steps } = currentEpisode();
  view.step = clamp(step, steps.length);
  const current = steps[view.step];
  byId("position").textContent = current ? `Step ${view.step + 1} of ${steps.length}` : "No steps";
  byId("observation").textContent = current ? questions[view.question].observations[current.observation] : "";
  byId("command").textContent = current?.command ?? "";
  byId("previous-step").disabled = view.step === 0;
  byId("next-step").disabled = view.step >= steps.length - 1;
  press(byId("steps").querySelectorAll("button"), view.step);
}

function showEpisode(questionIndex, systemIndex) {
  view.question = clamp(questionIndex, questions.length);
  const question = questions[view.question];
  const labels = labelsOf(question);
  view.system = clamp(systemIndex, labels.length);
  const episode = currentEpisode();

  byId("question").selectedIndex = view.question;
  byId("previous-question").disabled = view.question === 0;
  byId("next-question").disabled = view.question === questions.length - 1;
  if (byId("system").children.length !== labels.length) {
    const button = (_, index) => element("button", { onclick: () => showEpisode(view.question, index) });
    byId("system").replaceChildren(...labels.map(button));
  }
  const buttons = byId("system").querySelectorAll("button");
  press(buttons, view.system);
  buttons.forEach((button, index) => {
    button.textContent = labels[index] + (question.episodes[index]?.correct ? " ✓" : "");
  });

  byId("asked").textContent = question.text;
  byId("heading").textContent = question.heading ?? "";
  byId("outcome").replaceChildren(...outcomeTags(episode));
  byId("answer").replaceChildren(...answerParts(episode));
  byId("gold").textContent = question.gold.join(" · ");
  byId("gold-answers").hidden = !question.gold.length;
  byId("references").replaceChildren(...episode.references.map(referenceItem));
  byId("cited").hidden = !episode.references.length;
  const stepItem = (step, index) => {
    const text = "advantage" in step ? `(${signed(step.advantage)}) ${step.command}` : step.command;
    return element("li", {}, element("button", { onclick: () => showStep(index) }, text));
  };
  byId("steps").replaceChildren(...episode.steps.map(stepItem));
  showStep(0);
}

for (const { heading = "Test questions", text } of questions) {
  const list = byId("question");
  if (list.lastChild?.label !== heading) list.append(element("optgroup", { label: heading }));
  list.lastChild.append(new Option(`${list.lastChild.children.length + 1}. ${text}`));
}
byId("question").onchange = (event) => showEpisode(event.target.selectedIndex, view.system);
byId("previous-question").onclick = () => showEpisode(view.question - 1, view.system);
byId("next-question").onclick = () => showEpisode(view.question + 1, view.system);
byId("previous-step").onclick = () => showStep(view.step - 1);
byId("next-step").onclick = () => showStep(view.step + 1);
document.addEventListener("keydown", (event) => {
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!move || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault(); // or the question list, when it has the focus, would move too
  showStep(view.step + move);
});
showEpisode(view.question, view.system);
