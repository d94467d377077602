// Draws how a question ended: the answer and its quotes, or the passages that came nearest.

import { $, el } from "./common.js";
import { drawNotes } from "./notes.js";
import { plainBadge } from "./screen.js";

export function whyNoAnswer({ stop_reason: reason, checked }) {
  if (reason === "nonsense" || reason === "controversial") {
    return `No answer: the model judged the question to be ${reason}.`;
  }
  return checked ? "Not found: no sentence of the draft passed the check." : "Not found in these pages.";
}

function withCitations(text) {
  return text.split(/(`[^`]*`|\[\d+\])/).map((part, at) => {
    if (at % 2 === 0 || part.startsWith("`")) return part;
    return el("a", { class: "citation", href: `#quote-${Number(part.slice(1, -1))}` }, part);
  });
}

/** The title opens the stored page. Only without one is the original address a link. */
function drawSource({ title, url, extract, stored }) {
  const name = el("bdi", {}, title || "Untitled");
  const heading = stored ? el("a", { href: stored, title: "Open the stored page at this passage" }, name) : name;
  const away = { href: url, target: "_blank", rel: "noopener noreferrer" };
  const address = !stored && /^https?:\/\//i.test(url) ? el("a", away, url) : el("span", {}, url ?? "");
  const quote = el("blockquote", { dir: "auto" }, extract);
  return el("div", {}, el("div", { class: "source" }, heading, " ", address), quote);
}

const drawQuote = (source, at) =>
  el("li", { id: `quote-${at + 1}`, tabindex: -1 }, plainBadge(at + 1), drawSource(source));

export function drawOutcome({ best, answers, sources, nearest }) {
  const { answer } = answers[best];
  $("answer").replaceChildren(...withCitations(answer));
  $("references").replaceChildren(...sources.map(drawQuote));
  $("passages").replaceChildren(...nearest.map((source) => el("li", {}, drawSource(source))));
  $("sources").hidden = $("caveat").hidden = !answer;
  $("nearest").hidden = !nearest.length;
  drawNotes(answers, best);
  $("outcome").hidden = false;
}
