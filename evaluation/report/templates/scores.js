// Filters, sorts and pages the answers, which are all in the page already.
"use strict";

const PAGE = Number(document.getElementById("answers").dataset.page);
const byId = (id) => document.getElementById(id);
const answers = [...byId("answers").children].map((node) => ({
  node,
  values: JSON.parse(node.dataset.values),
  words: [...node.querySelectorAll("h3, .text")].map((each) => each.textContent).join(" ").toLowerCase(),
}));
let page = 0;

function chosen() {
  const [system, verdict, order] = ["only-system", "only-verdict", "order"].map((id) => byId(id)?.value);
  const wanted = byId("search").value.trim().toLowerCase();
  const found = answers.filter(
    ({ node, words }) =>
      (!system || node.dataset.system === system) &&
      (!verdict || node.querySelector(`.text .${verdict}`)) &&
      words.includes(wanted),
  );
  if (!order) return found;
  const [sign, metric] = order.split(" ");
  // An answer that lacks the figure comes last either way.
  const key = ({ values }) => (values[metric] === null ? Number.MAX_VALUE : Number(sign) * values[metric]);
  return found.sort((a, b) => key(a) - key(b));
}

function draw() {
  const found = chosen();
  const shown = found.slice(page * PAGE, (page + 1) * PAGE).map((each) => each.node);
  shown.forEach((node) => (node.hidden = false));
  byId("answers").replaceChildren(...shown);
  const range = `${page * PAGE + 1}–${page * PAGE + shown.length} of ${found.length}`;
  byId("range").textContent = found.length ? range : "No answer matches.";
  byId("previous").disabled = page === 0;
  byId("next").disabled = (page + 1) * PAGE >= found.length;
}

function turnTo(number) {
  page = number;
  draw();
  if (byId("list").getBoundingClientRect().top < 0) byId("list").scrollIntoView();
}

byId("filters").oninput = () => turnTo(0);
byId("previous").onclick = () => turnTo(page - 1);
byId("next").onclick = () => turnTo(page + 1);
draw();
