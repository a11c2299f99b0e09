// Calls the service as a customer, if the shop passed #token=..., and otherwise as a visitor.

import { words } from "./words.js";

// The token stays with this entry of the tab's history. A reload keeps it, and a page that is
// opened without one, as after the shop's logout, has none.
const given = new URLSearchParams(location.hash.slice(1)).get("token");
const isReload = performance.getEntriesByType("navigation")[0]?.type === "reload";
const customerToken = given ?? (isReload ? history.state?.token : null);
history.replaceState({ token: customerToken }, "", location.pathname + location.search);

// A framed page may be denied storage. A visitor is then forgotten at the next reload.
let browser = {};
try {
  browser = localStorage;
} catch {}

addEventListener("hashchange", () => location.reload());

function visitorToken() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return (browser.talkrecVisitor ||= `visitor-${hex}`);
}

export async function call(method, path, body) {
  const headers = { Authorization: `Bearer ${customerToken || visitorToken()}` };
  if (body) headers["Content-Type"] = "application/json";
  let response;
  try {
    response = await fetch(path, { method, headers, body: body && JSON.stringify(body) });
  } catch {
    throw new Error(words.offline);
  }
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  if (response.status === 401) throw new Error(words.signedOut);
  throw Object.assign(new Error(answer?.error?.message ?? words.offline), { status: response.status });
}
