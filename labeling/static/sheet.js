// Draws a comparison: two answers, their references, and whatever is to be rated.

import { $, el } from "./common.js";
import { drawReference, plainBadge } from "./screen.js";

const tip = el("div", { id: "tip", role: "tooltip", hidden: "" });
document.body.append(tip);

function showTip(anchor, reference) {
  tip.replaceChildren(
    el("div", { class: "source" }, reference?.title ?? ""),
    el("p", { class: "prose" }, reference?.extract ?? "This answer has no such reference."),
  );
  tip.hidden = false;
  const box = anchor.getBoundingClientRect();
  const fitsBelow = box.bottom + tip.offsetHeight + 12 < innerHeight;
  const top = fitsBelow ? box.bottom + 6 : box.top - tip.offsetHeight - 6;
  tip.style.top = `${Math.max(8, top)}px`;
  tip.style.left = `${Math.max(8, Math.min(box.left - 40, innerWidth - tip.offsetWidth - 16))}px`;
}

const hideTip = () => (tip.hidden = true);
addEventListener("keydown", (event) => event.key === "Escape" && hideTip());
addEventListener("wheel", hideTip, { passive: true });

/** The text, with each [n] showing its quote under the pointer or the focus. */
export function withCitations(text, references, tabindex = 0) {
  return text.split(/(`[^`]*`|\[\d+\])/).map((part, at) => {
    if (at % 2 === 0 || part.startsWith("`")) return part;
    const reference = references[Number(part.slice(1, -1)) - 1];
    const kind = reference ? "citation" : "citation broken";
    const node = el("span", { class: kind, tabindex, "aria-describedby": "tip" }, part);
    node.onmouseenter = node.onfocus = () => showTip(node, reference);
    node.onmouseleave = node.onblur = hideTip;
    return node;
  });
}

function radios(name, label, options, marks, description = label) {
  const choices = options.map((value, at) => {
    const input = el("input", { type: "radio", class: "edits", name, value });
    input.checked = marks[name] === value;
    return el("label", {}, input, el("kbd", { "aria-hidden": true }, `${at + 1}`), value);
  });
  const attributes = { class: "choices", role: "radiogroup", "aria-label": description };
  return el("div", attributes, el("span", { class: "legend" }, label), ...choices);
}

function drawSide(side, sheet, marks) {
  const scale = (name, number, label, what) => {
    const description = `${label} of ${what} ${number} of ${side.name}`;
    return radios(`${side.name}.${name}.${number}`, label, sheet.scales[name], marks, description);
  };
  const references = side.references.map((reference, at) => {
    const item = drawReference(reference, plainBadge(at + 1));
    if (side.relied_on.includes(at + 1)) item.lastChild.append(scale("trust", at + 1, "Trust", "source"));
    return item;
  });
  const claims = side.claims.map((claim, at) =>
    el(
      "li",
      {},
      el("p", { dir: "auto" }, ...withCitations(claim, side.references, -1)),
      scale("support", at + 1, "Support", "claim"),
      scale("relevance", at + 1, "Relevance", "claim"),
    ),
  );
  const text = sheet.blind ? [side.text] : withCitations(side.text, side.references);
  const card = el(
    "section",
    { class: "card", "aria-label": `Answer ${side.name}` },
    el("h2", {}, `Answer ${side.name}`),
    el("p", { class: "prose answer", dir: "auto" }, ...text),
  );
  if (!sheet.blind) {
    card.append(el("h3", {}, references.length ? "References" : "No references"));
    if (references.length) card.append(el("ol", { class: "references" }, ...references));
  }
  if (claims.length) card.append(el("h3", {}, "Claims"), el("ol", { class: "claims" }, ...claims));
  return card;
}

export function drawSheet(sheet, marks) {
  const sides = sheet.sides.map((side) => drawSide(side, sheet, marks));
  const aspects = sheet.aspects.map(([name, label]) => radios(name, label, sheet.ratings, marks));
  $("sheet").replaceChildren(el("div", { class: "columns" }, ...sides));
  if (aspects.length) {
    const heading = el("h2", {}, "Which answer does better?");
    $("sheet").append(el("section", { class: "card aspects" }, heading, ...aspects));
  }
  $("overall").replaceChildren(radios("overall", "Overall usefulness", sheet.ratings, marks));
}
