// The comparison page. A number answers the current rating, and Enter submits.

import { $, onPlainKey } from "./common.js";
import { drawSheet } from "./sheet.js";
import { applyLock, draft, draftChanged, finishing, locked, submit, task } from "./task.js";

drawSheet(task.sheet, draft.marks);
const groups = [...document.querySelectorAll(".choices")];
const isOpen = (group) => !group.querySelector(":checked");
let current;

function moveTo(group) {
  current = group;
  if (groups.length === 1 || locked) return;
  for (const each of groups) each.classList.toggle("current", each === group);
}

function moveOn(from) {
  const later = groups.slice(groups.indexOf(from) + 1);
  moveTo(later.find(isOpen) ?? groups.find(isOpen) ?? groups.at(-1));
}

function reveal() {
  (current.closest("li") ?? current).scrollIntoView({ block: "nearest" });
  current.scrollIntoView({ block: "nearest" });
}

function trySubmit() {
  const missing = !draft.flag && groups.find(isOpen);
  if (missing) {
    moveTo(missing);
    reveal();
  }
  submit(); // if something is missing, the reply names it
}

function setFlag(value) {
  $("flag").value = value;
  draft.flag = value || null;
  document.body.classList.toggle("flagged", Boolean(value));
}

document.addEventListener("change", ({ target }) => {
  if (target.type === "radio") {
    draft.marks[target.name] = target.value;
    moveOn(target.closest(".choices"));
    draftChanged();
  } else if (target.id === "flag") {
    setFlag(target.value);
    draftChanged();
  }
});
document.addEventListener("focusin", ({ target }) => {
  if (target.type === "radio") moveTo(target.closest(".choices"));
});
$("note").oninput = () => {
  draft.note = $("note").value;
  draftChanged({ typing: true });
};
$("note").onkeydown = (event) => {
  if (["Enter", "Escape"].includes(event.key) && !event.isComposing) {
    event.preventDefault();
    $("sheet").focus();
  }
};
$("submit").onclick = trySubmit;

onPlainKey((key, event) => {
  if (locked || finishing || event.repeat) return false;
  const group = current;
  const choice = /^[1-9]$/.test(key) && group.querySelectorAll("input")[key - 1];
  if (choice) {
    choice.click();
    moveOn(group);
    $("sheet").focus({ preventScroll: true }); // so that the arrows scroll, and change no rating
    reveal();
  } else if (key === "f") {
    const { options, selectedIndex } = $("flag");
    setFlag(options[(selectedIndex + 1) % options.length].value);
    draftChanged();
  } else if (key === "Enter" && !event.target.matches("button, a, select")) {
    trySubmit();
  } else {
    return false;
  }
  return true;
});

setFlag(draft.flag ?? "");
$("note").value = draft.note;
moveOn(null);
applyLock();
$("sheet").focus();
