// Ties the page to the service.

import { call } from "./api.js";
import { completeTitles } from "./titles.js";
import { assistantMessage, chip, keptRow, userMessage } from "./views.js";
import { useLanguage, words } from "./words.js";

const $ = (id) => document.getElementById(id);
const [log, input, welcome] = [$("log"), $("message"), $("welcome")];

let conversation = null;
let queue = Promise.resolve();

// Actions run one after another, so that replies keep their order.
function act(action) {
  queue = queue.then(async () => {
    $("problem").hidden = true;
    log.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      Object.assign($("problem"), { textContent: error.message, hidden: false });
    }
    log.ariaBusy = "false";
  });
}

function show(node) {
  welcome.remove();
  for (const old of log.querySelectorAll(".options")) old.remove();
  log.append(node);
  const asked = node.previousElementSibling ?? node;
  log.scrollTop = asked.offsetTop - log.offsetTop - 12;
}

function showReply(message) {
  const onOption = (text) => (say(text), input.focus());
  show(assistantMessage(message, { onFeedback: giveFeedback, onOption }));
}

function showUnderstood({ understood }) {
  $("chips").replaceChildren(...understood.map((own) => chip(own, () => withdraw(own.key))));
  $("no-chips").hidden = understood.length > 0;
  for (const button of log.querySelectorAll(".feedback button")) {
    const { key, kind } = button.dataset;
    button.ariaPressed = String(understood.some((own) => own.key === key && own.kind === kind));
  }
}

function showConversation(stored) {
  conversation = stored && `v1/conversations/${stored.id}`;
  log.replaceChildren(welcome);
  for (const message of stored?.messages ?? []) {
    if (message.role === "assistant") showReply(message);
    else if (message.content) show(userMessage(message.content));
  }
  showUnderstood(stored ?? { understood: [] });
}

function say(content) {
  act(async () => {
    const bubble = userMessage(content);
    try {
      if (!conversation) showConversation(await call("POST", "v1/conversations"));
      show(bubble);
      const turn = await call("POST", `${conversation}/messages`, { content });
      showReply({ ...turn, content: turn.reply, used_facts: turn.facts });
      showUnderstood(turn);
    } catch (error) {
      bubble.remove();
      if (error.status === 404 && conversation) {
        showConversation(null); // it was erased elsewhere
        return say(content);
      }
      input.value ||= content;
      throw error;
    }
  });
}

function giveFeedback(item, feedback, isPressed) {
  if (isPressed) return withdraw(`item:${item}`);
  act(async () => showUnderstood(await call("POST", `${conversation}/feedback`, { item, feedback })));
}

function withdraw(key) {
  act(async () => {
    showUnderstood(await call("DELETE", `${conversation}/understood/${encodeURIComponent(key)}`));
    ($("chips").querySelector("button") ?? input).focus();
  });
}

async function showMemory() {
  const { memory } = await call("GET", "v1/memory");
  const change = (method, key, body) =>
    act(() => call(method, `v1/memory/${encodeURIComponent(key)}`, body).then(body ? null : showMemory));
  const rows = memory
    .sort((one, other) => (one.stance === "offered") - (other.stance === "offered"))
    .map((own) => keptRow(own, (stance) => change("PUT", own.key, { stance }), () => change("DELETE", own.key)));
  $("kept").replaceChildren(...rows);
  $("no-memory").hidden = rows.length > 0;
  if (!$("memory").open) $("memory").showModal();
}

$("composer").onsubmit = (event) => {
  event.preventDefault();
  if (input.value.trim()) say(input.value.trim());
  input.value = "";
};
$("new-chat").onclick = () =>
  act(async () => {
    if (!welcome.isConnected) showConversation(await call("POST", "v1/conversations"));
    input.focus();
  });
$("open-memory").onclick = () => act(showMemory);
$("erase").onclick = () =>
  confirm(words.confirmErase) &&
  act(async () => {
    $("memory").close();
    await call("DELETE", "v1/memory");
    showConversation(null);
  });

useLanguage("en");
completeTitles(input, $("titles"));
act(async () => {
  useLanguage((await call("GET", "healthz")).language);
  input.placeholder = input.ariaLabel = words.placeholder;
  const [latest] = (await call("GET", "v1/conversations")).conversations;
  showConversation(latest ? await call("GET", `v1/conversations/${latest.id}`) : null);
});
