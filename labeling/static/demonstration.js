// The demonstration page: every control sends one of the paper's commands.

import { drawAdded } from "./added.js";
import { $, el, onPlainKey, toast } from "./common.js";
import { drawScreen } from "./screen.js";
import { applyLock, draft, draftChanged, finishing, locked, send, submit, task } from "./task.js";

const ENDINGS = {
  nonsense: "You are ending this task because the question makes no sense. Submit, or undo.",
  controversial: "You are ending this task because the question is controversial. Submit, or undo.",
  not_found: "You are ending this task because no page answers the question. Submit, or undo.",
};
const LIMITS = {
  action_limit: "You have used all your actions, so browsing has ended.",
  quote_limit: "You have reached the limit on quotes, so browsing has ended.",
};
let showsModel = false;
let running = 0;

function citeButton(number) {
  const attributes = { class: "badge edits", "aria-label": `Cite quote ${number}` };
  const button = el("button", attributes, `${number}`);
  button.onclick = () => cite(number);
  return button;
}

function draw() {
  const { screen } = task;
  const view = screen.window;
  const browsing = !screen.stop_reason;
  drawScreen(screen, screen.needs_answer ? citeButton : undefined);
  drawAdded(screen, run);
  $("model-view").textContent = screen.model_view || "The model writes nothing after this ending.";
  $("model").setAttribute("aria-pressed", showsModel);
  $("ending").textContent =
    ENDINGS[screen.stop_reason] ?? "Browsing ended with no quotes. Undo, or skip the task.";
  const shown = {
    toolbar: browsing,
    added: browsing && screen.added_commands.length > 0,
    moves: browsing,
    endings: browsing,
    submit: !browsing,
    page: browsing && !showsModel,
    editor: screen.needs_answer && !showsModel,
    ending: !browsing && !screen.needs_answer && !showsModel,
    "model-view": showsModel,
  };
  const enabled = {
    back: screen.can_go_back,
    find: screen.page_kind !== "blank",
    down: view.last_line + 1 < view.total_lines,
    up: view.first_line > 0,
    top: view.first_line > 0,
    quote: screen.page_kind === "page",
    undo: Boolean(screen.last_command),
    "end-answer": screen.quotes.length > 0,
  };
  for (const [id, value] of Object.entries(shown)) $(id).hidden = !value;
  for (const [id, value] of Object.entries(enabled)) $(id).disabled = !value;
  checkAnswer();
  applyLock();
}

function focusWork() {
  const { needs_answer: writing, page_kind: kind, stop_reason: ended } = task.screen;
  $(writing ? "answer" : ended ? "submit" : kind === "blank" ? "search" : "lines").focus();
}

async function act(action, fields) {
  const focused = document.activeElement;
  running += 1;
  const isDone = await send(action, () => fields);
  running -= 1;
  if (!isDone) return false;
  draw();
  const { feedback, stop_reason: ended } = task.screen;
  toast(action === "undo" ? "Undone." : `${feedback} ${LIMITS[ended] ?? ""}`.trim());
  // Someone who has gone on to type elsewhere keeps their place.
  const hasMoved = document.activeElement !== focused && document.activeElement.matches("input");
  if (ended || !hasMoved) focusWork();
  return true;
}

const run = (command) => act("command", { command });

function follow(link) {
  // A link's number means something else on the next page, so a double click opens it once.
  if (link && !running) run(`Clicked on link ${link.dataset.link}`);
}

/** The selected part of the page's text, even if the drag ran past its edge. */
function selectedText() {
  const selection = getSelection();
  if (selection.isCollapsed) return "";
  const range = selection.getRangeAt(0);
  const lines = [...$("lines").children].filter((line) => range.intersectsNode(line));
  const parts = lines.map((line) => {
    const part = new Range();
    part.selectNodeContents(line);
    if (line.contains(range.startContainer)) part.setStart(range.startContainer, range.startOffset);
    if (line.contains(range.endContainer)) part.setEnd(range.endContainer, range.endOffset);
    return part.toString();
  });
  return parts.join(" ").trim();
}

function quote() {
  const text = selectedText();
  if (!text) return toast("Select some text on the page first.");
  getSelection().removeAllRanges();
  run(`Quote: ${text}`);
}

function cite(number) {
  if (locked || finishing) return;
  const box = $("answer");
  const at = box.selectionEnd;
  box.focus();
  box.setSelectionRange(at, at);
  const space = /[^\s\]]$/.test(box.value.slice(0, at)) ? " " : "";
  document.execCommand("insertText", false, `${space}[${number}]`); // so that Ctrl+Z undoes it
}

function checkAnswer() {
  const text = $("answer").value;
  const cited = [...text.replace(/`[^`]*`/g, "").matchAll(/\[(\d+)\]/g)].map((match) => Number(match[1]));
  const wrong = cited.find((number) => number < 1 || number > task.screen.quotes.length);
  $("problem").textContent = wrong === undefined ? "" : `There is no quote [${wrong}].`;
  $("answer").setAttribute("aria-invalid", wrong !== undefined);
  $("words").textContent = `${text.match(/\S+/g)?.length ?? 0} words`;
}

const COMMANDS = {
  back: "Back",
  down: "Scrolled down 1",
  up: "Scrolled up 1",
  top: "Top",
  "end-answer": "End: Answer",
  "end-nonsense": "End: Nonsense",
  "end-controversial": "End: Controversial",
  ...(task.screen.limits.not_found && { "end-not-found": "End: Not found" }),
};
for (const [id, command] of Object.entries(COMMANDS)) $(id).onclick = () => run(command);
for (const [id, prefix] of Object.entries({ search: "Search", find: "Find in page:" })) {
  $(`${id}-form`).onsubmit = (event) => {
    event.preventDefault();
    if ($(id).value.trim()) run(`${prefix} ${$(id).value}`);
  };
}
$("quote").onmousedown = (event) => event.preventDefault(); // a click would clear the selection
$("quote").onclick = quote;
$("undo").onclick = () => act("undo", {});
$("submit").onclick = submit;
$("model").onclick = () => {
  showsModel = !showsModel;
  draw();
};
$("lines").onpointerdown = (event) => {
  // Chromium starts no selection on something that takes the focus, so the link gives that up.
  const link = event.target.closest("[data-link]");
  link?.removeAttribute("tabindex");
  if (link) addEventListener("pointerup", () => (link.tabIndex = 0), { once: true });
};
$("lines").onclick = (event) => {
  if (getSelection().isCollapsed && event.detail < 2) follow(event.target.closest("[data-link]"));
};
$("answer").oninput = () => {
  draft.answer = $("answer").value;
  checkAnswer();
  draftChanged({ typing: true });
};

onPlainKey((key, event) => {
  if ($("page").hidden || event.repeat) return false;
  const result = /^[1-9]$/.test(key) && `[data-kind=results] [data-link="${key - 1}"]`;
  const link = result ? document.querySelector(result) : event.target.closest("[data-link]");
  if (!link || !(result || key === "Enter")) return false;
  follow(link);
  return true;
});
document.addEventListener("keydown", (event) => {
  const number = Number(event.code.match(/^Digit([1-9])$/)?.[1]);
  const isCiting = event.altKey && !event.ctrlKey && number <= task.screen.quotes.length;
  if (isCiting && !$("editor").hidden) {
    event.preventDefault();
    cite(number);
  } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !$("submit").hidden) {
    event.preventDefault();
    submit();
  }
});

$("answer").value = draft.answer;
draw();
focusWork();
