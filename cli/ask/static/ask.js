// Sends a question, and draws each event of the reply: its progress, then the answer.

import { $, Refusal, explain, onPlainKey } from "./common.js";
import { recall, remember } from "./memory.js";
import { drawOutcome, whyNoAnswer } from "./outcome.js";
import * as trail from "./trail.js";

let asking = null; // aborts the question under way, which also stops the server's work on it

function setStatus(text, kind) {
  $("status").textContent = text;
  $("result").dataset.state = kind;
  if (kind !== "working" && document.activeElement === $("stop")) $("question").focus();
  $("stop").hidden = kind !== "working";
  if (kind === "failed" || kind === "stopped") trail.halt();
}

const working = (text) => $("status").textContent === text || setStatus(text, "working");

const DRAW = {
  queued({ ahead }) {
    const others = ahead === 1 ? "1 question is" : `${ahead} questions are`;
    working(ahead ? `Waiting: ${others} ahead of yours.` : "Waiting for the model…");
  },
  start({ samples, expert }) {
    trail.start(samples, expert);
    working("Browsing…");
  },
  step(event) {
    trail.add(event);
    working(trail.isBrowsing() ? "Browsing…" : "Writing…");
  },
  writing: () => working("Writing…"),
  scoring: () => working("Scoring…"),
  checking: () => working("Checking each sentence against its quote…"),
  answer(event) {
    const chosen = event.answers[event.best];
    trail.finish(event.answers, event.best);
    setStatus(chosen.answer ? "" : whyNoAnswer(chosen), chosen.answer ? "answered" : "none");
    drawOutcome(event);
  },
  error: ({ error }) => setStatus(error, "failed"),
};

function begin(question) {
  $("asked").textContent = question.trim();
  $("answer").replaceChildren();
  $("outcome").hidden = $("browsing").hidden = true;
  $("result").hidden = false;
  DRAW.queued({ ahead: 0 });
}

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
  begin(question);
  remember(question, []);
  const told = [];
  try {
    for await (const event of events(response)) {
      if (mine.signal.aborted) break;
      told.push(event);
      DRAW[event.event](event);
      if (event.event === "answer" || event.event === "error") remember(question, told);
    }
  } catch (error) {
    if (!mine.signal.aborted) console.error(error);
  }
  if (asking === mine && $("result").dataset.state === "working") {
    setStatus("The connection was lost before the answer came. Ask again.", "failed");
  }
}

/** Draws what this tab showed before a reload, or before a visit to a source. */
function restore() {
  const { question, told } = recall();
  if (!question) return;
  $("question").value = question;
  if (!told) return;
  begin(question);
  for (const event of told) DRAW[event.event](event);
  if (!told.length) setStatus("Stopped before the answer came. Ask again.", "stopped");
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
for (const example of document.querySelectorAll("#examples button")) {
  example.onclick = () => ask(($("question").value = example.textContent));
}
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
restore();
