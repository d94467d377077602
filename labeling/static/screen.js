// Draws the browser's window, the quotes and the budgets.

import { $, el } from "./common.js";

function drawPiece({ text, link, domain }) {
  if (link === null) return text;
  // Not an <a>: dragging from one would move the link instead of selecting its text.
  const attributes = { role: "link", tabindex: 0, "data-link": link };
  if (domain) attributes["data-domain"] = domain;
  if (link < 9) attributes["data-key-hint"] = link + 1; // shown on search results
  return el("span", attributes, text);
}

function drawWindow({ window: view, page_kind: kind }) {
  const isBlank = kind === "blank";
  $("page-title").textContent = $("page-title").title = isBlank ? "" : view.title;
  const range = `${view.first_line + 1}–${view.last_line + 1}`;
  $("position").textContent = isBlank ? "" : `Lines ${range} of ${view.total_lines}`;
  $("lines").dataset.kind = kind;
  $("lines").replaceChildren(
    ...view.lines.map((line) => el("div", { dir: "auto" }, ...line.map(drawPiece))),
  );
  $("lines").scrollTop = 0;
  $("thumb").hidden = view.lines.length === view.total_lines;
  $("thumb").style.top = `${(100 * view.first_line) / view.total_lines}%`;
  $("thumb").style.height = `${(100 * view.lines.length) / view.total_lines}%`;
}

/** One entry in a list of references. `badge` shows its number. */
export function drawReference({ title, extract }, badge) {
  const source = el("div", { class: "source", dir: "auto" }, title || "Untitled");
  return el("li", {}, badge, el("div", {}, source, el("p", { class: "prose", dir: "auto" }, extract)));
}

export const plainBadge = (number) => el("span", { class: "badge" }, `${number}`);

function drawBudget(name, left, total) {
  $(`${name}-left`).textContent = left.toLocaleString("en");
  Object.assign($(`${name}-meter`), { max: total, value: left });
}

/** Tints `text` wherever it is in view. Like the browser, this ignores case and spaces. */
function highlight(name, texts) {
  if (!CSS.highlights) return;
  const places = [];
  let letters = "";
  const walker = document.createTreeWalker($("lines"), NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    for (const { 0: letter, index } of walker.currentNode.data.matchAll(/\S/g)) {
      letters += letter.toLowerCase()[0];
      places.push([walker.currentNode, index]);
    }
  }
  const ranges = [];
  for (const needle of texts.map((text) => text.toLowerCase().replace(/\s/g, ""))) {
    for (let at = letters.indexOf(needle); needle && at >= 0; at = letters.indexOf(needle, at + 1)) {
      const range = new Range();
      const [node, offset] = places[at + needle.length - 1];
      range.setStart(...places[at]);
      range.setEnd(node, offset + 1);
      ranges.push(range);
    }
  }
  CSS.highlights.set(name, new Highlight(...ranges));
}

export function drawScreen(screen, badge = plainBadge) {
  const { quotes, limits } = screen;
  drawWindow(screen);
  drawBudget("actions", screen.actions_left, limits.max_actions);
  drawBudget("chars", screen.quote_chars_left, limits.max_quote_chars);
  const isLonger = quotes.length > $("quotes").children.length;
  $("quote-count").textContent = `${quotes.length} of at most ${limits.max_quotes}`;
  $("quotes").replaceChildren(...quotes.map((quote, at) => drawReference(quote, badge(at + 1))));
  if (isLonger) $("quotes").scrollTop = $("quotes").scrollHeight;
  const here = quotes.filter((quote) => quote.title === screen.window.title);
  highlight("quoted", here.map((quote) => quote.extract));
  highlight("found", screen.last_command.match(/^Find in page:(.*)/)?.slice(1) ?? []);
}
