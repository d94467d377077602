// The owner's view of one label: a comparison as it was rated, or a demonstration step by step.

import { $ } from "./common.js";
import "./forms.js";
import { drawScreen } from "./screen.js";
import { drawSheet, withCitations } from "./sheet.js";

const { draft, screens, sheet } = JSON.parse($("task").textContent);

function showStep(step) {
  const last = screens.length - 1;
  drawScreen(screens[step]);
  $("step").textContent = `Step ${step} of ${last}: ${screens[step].last_command || "the start"}`;
  Object.assign($("earlier"), { disabled: step === 0, onclick: () => showStep(step - 1) });
  Object.assign($("later"), { disabled: step === last, onclick: () => showStep(step + 1) });
}

if (sheet) {
  drawSheet(sheet, draft.marks);
  for (const input of document.querySelectorAll(".edits")) input.disabled = true;
} else {
  $("written")?.append(...withCitations(draft.answer, screens.at(-1).quotes));
  showStep(Math.min(1, screens.length - 1));
}
