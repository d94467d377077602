// A form with `data-post` is sent as JSON. The reply says what happens next.

import { $, explain, post, toast } from "./common.js";

function showLink({ name, link }) {
  $("link-title").textContent = `The link for ${name}`;
  $("link").value = link;
  $("link-dialog").showModal();
  $("link").select();
  $("link-dialog").onclose = () => location.reload();
  $("copy").onclick = () => {
    $("link").select();
    if (document.execCommand("copy")) $("copy").textContent = "Copied"; // works without HTTPS too
  };
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.post) return;
  event.preventDefault();
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  try {
    const fields = Object.fromEntries(new FormData(form, event.submitter));
    const reply = await post(form.dataset.post, fields);
    if (reply.link) showLink(reply);
    else if (reply.go) location.assign(reply.go);
    else if (reply.saved) toast("Saved.");
    else location.reload();
  } catch (error) {
    toast(explain(error));
  }
});
