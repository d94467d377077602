// Trades the token in an invitation link for a session cookie.

import { $, explain, post } from "./common.js";

addEventListener("hashchange", () => location.reload());
try {
  const reply = await post("/api/join", { token: location.hash.slice(1) });
  location.replace(reply.go);
} catch (error) {
  $("progress").textContent = explain(error);
}
