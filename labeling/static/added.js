// A control for each command that the project adds to the paper's, and the lines that they leave.

import { $, el } from "./common.js";

function control({ name, words, takes, help }, run) {
  const id = `added-${name}`;
  if (!takes) {
    const button = el("button", { id, class: "edits", title: help }, words);
    button.onclick = () => run(words);
    return button;
  }
  const attributes = { id, class: "edits", list: `${id}-options`, placeholder: takes };
  const input = el("input", { ...attributes, maxlength: 400, autocomplete: "off" });
  const label = el("label", { for: id }, words.replace(/:$/, ""));
  const options = el("datalist", { id: attributes.list });
  const form = el("form", { class: "field grow", title: help }, label, input, options);
  form.onsubmit = async (event) => {
    event.preventDefault();
    const sent = input.value;
    if (sent.trim() && (await run(`${words} ${sent}`)) && input.value === sent) input.value = "";
  };
  return form;
}

export function drawAdded({ added_commands: commands, past_actions: past }, run) {
  if (!commands.length) return;
  // They are made once, so that another command does not wipe what is typed in them.
  if (!$("added").children.length) $("added").append(...commands.map((each) => control(each, run)));
  for (const { name, is_possible: isPossible, options } of commands) {
    $(`added-${name}`).disabled = !isPossible;
    const listed = (options ?? []).map((value) => el("option", { value }));
    $(`added-${name}-options`)?.replaceChildren(...listed);
  }
  $("past-actions").replaceChildren(...past.map((line) => el("li", { dir: "auto" }, line)));
  $("past-actions").scrollTop = $("past-actions").scrollHeight;
}
