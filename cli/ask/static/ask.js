// Sends a question, and draws each event of the reply: its progress, then the answer.

import { $, Refusal, el, explain, onPlainKey } from "./common.js";
import { plainBadge } from "./screen.js";
import * as trail from "./trail.js";

const NO_ANSWER = {
  nonsense: "No answer: the model judged the question to be nonsense.",
  controversial: "No answer: the model judged the question to be controversial.",
};

let asking = null; // aborts the question under way, which also stops the server's work on it

function setStatus(text, kind) {
  $("status").textContent = text;
  $("result").dataset.state = kind;
  if (kind !== "working" && document.activeElement === $("stop")) $("question").focus();
  $("stop").hidden = kind !== "working";
  if (kind === "failed" || kind === "stopped") trail.halt();
}

const working = (text) => $("status").textContent === text || setStatus(text, "working");

function withCitations(text) {
  return text.split(/(\[\d+\])/).map((part, at) => {
    if (at % 2 === 0) return part;
    return el("a", { class: "citation", href: `#quote-${Number(part.slice(1, -1))}` }, part);
  });
}

function drawReference({ title, url = "", extract }, at) {
  const away = { href: url, target: "_blank", rel: "noopener noreferrer" };
  const address = /^https?:\/\//i.test(url) ? el("a", away, url) : el("span", {}, url);
  const source = el("div", { class: "source" }, el("bdi", {}, title || "Untitled"), " ", address);
  const quote = el("blockquote", { class: "prose", dir: "auto" }, extract);
  return el("li", { id: `quote-${at + 1}`, tabindex: -1 }, plainBadge(at + 1), el("div", {}, source, quote));
}

const DRAW = {
  queued({ ahead }) {
    const others = ahead === 1 ? "1 question is" : `${ahead} questions are`;
    working(ahead ? `Waiting: ${others} ahead of yours.` : "Waiting for the model…");
  },
  start({ samples }) {
    trail.start(samples);
    working("Browsing…");
  },
  step(event) {
    trail.add(event);
    working(trail.isBrowsing() ? "Browsing…" : "Writing…");
  },
  scoring: () => working("Scoring…"),
  answer({ best, answers }) {
    const { answer, references, stop_reason: reason } = answers[best];
    trail.finish(answers, best);
    if (!answer) {
      return setStatus(NO_ANSWER[reason] ?? "No answer: the model found nothing to answer from.", "none");
    }
    setStatus("", "answered");
    $("answer").replaceChildren(...withCitations(answer));
    $("references").replaceChildren(...references.map(drawReference));
    $("sources").hidden = false;
  },
  error: ({ error }) => setStatus(error, "failed"),
};

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

async function send(question, signal) {
  const headers = { "Content-Type": "application/json" };
  const body = JSON.stringify({ question });
  const response = await fetch("/api/ask", { method: "POST", headers, body, signal });
  if (response.ok) return response;
  const problem = response.status === 413 ? "That is too long." : (await response.json()).error;
  throw new Refusal(problem, response.status);
}

async function ask(question) {
  const mine = new AbortController();
  let response;
  try {
    $("refusal").textContent = "";
    response = await send(question, mine.signal);
  } catch (error) {
    $("refusal").textContent = explain(error); // and what was on the page stays
    return;
  }
  asking?.abort();
  asking = mine;
  $("asked").textContent = question.trim();
  $("answer").replaceChildren();
  $("sources").hidden = $("browsing").hidden = true;
  $("result").hidden = false;
  DRAW.queued({ ahead: 0 });
  try {
    for await (const event of events(response)) if (!mine.signal.aborted) DRAW[event.event](event);
  } catch (error) {
    if (!mine.signal.aborted) console.error(error);
  }
  if (asking === mine && $("result").dataset.state === "working") {
    setStatus("The connection was lost before the answer came. Ask again.", "failed");
  }
}

$("ask").onsubmit = (event) => {
  event.preventDefault();
  ask($("question").value);
};
$("question").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  if (!event.repeat) $("ask").requestSubmit();
};
$("stop").onclick = () => {
  asking.abort();
  setStatus("Stopped.", "stopped");
};
onPlainKey((key) => {
  if (key !== "/") return false;
  $("question").focus();
  $("question").select();
  return true;
});
// A browser may keep a page that was left, and its request with it.
addEventListener("pagehide", () => asking?.abort());
