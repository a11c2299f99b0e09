// Calls the service as a customer, if the shop passed #token=..., and otherwise as a visitor.

import { words } from "./words.js";

// A framed page may be denied storage. It then works until it is reloaded.
function storage(name) {
  try {
    return window[name];
  } catch {
    return {};
  }
}

const [tab, browser] = [storage("sessionStorage"), storage("localStorage")];

const given = new URLSearchParams(location.hash.slice(1)).get("token");
if (given !== null) {
  tab.talkrecCustomer = given;
  history.replaceState(null, "", location.pathname + location.search);
}
addEventListener("hashchange", () => location.reload());

function visitorToken() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return (browser.talkrecVisitor ||= `visitor-${hex}`);
}

export async function call(method, path, body) {
  const headers = { Authorization: `Bearer ${tab.talkrecCustomer || visitorToken()}` };
  if (body) headers["Content-Type"] = "application/json";
  let response;
  try {
    response = await fetch(path, { method, headers, body: body && JSON.stringify(body) });
  } catch {
    throw new Error(words.offline);
  }
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  throw Object.assign(new Error(answer?.error?.message ?? words.offline), { status: response.status });
}
