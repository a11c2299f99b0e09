// Builds what is shown. Text only ever enters the page as text nodes.

import { words } from "./words.js";

const FACTS_SHOWN = 5;
const FEEDBACK = { like: "liked", dislike: "disliked", seen: "seen" };

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export function userMessage(text) {
  return element("p", { className: "user" }, text);
}

// The numbered lines of an offer are drawn as cards.
export function assistantMessage(message, { onFeedback, onOption }) {
  const { content, items, options, used_facts: facts } = message;
  const lines = content.split("\n");
  const first = items.length ? lines.findIndex((line) => line.startsWith("1. ")) : -1;
  const before = first < 0 ? content : lines.slice(0, first).join("\n");
  const after = first >= 0 && options.length ? lines.at(-1) : "";
  const bubble = (text) => text && element("p", { className: "assistant" }, text);
  const cards = items.map((item) => card(item, onFeedback));
  const buttons = options.map((text) => element("button", { onclick: () => onOption(text) }, text));
  return element(
    "div",
    { className: "turn" },
    bubble(before),
    ...facts.map((fact) => element("p", { className: "fact" }, fact.join(" · "))),
    cards.length && element("ol", { className: "cards" }, ...cards),
    bubble(after),
    buttons.length && element("div", { className: "options" }, ...buttons),
  );
}

function card(item, onFeedback) {
  const title = /^https?:\/\//i.test(item.url ?? "")
    ? element("a", { href: item.url, target: "_blank", rel: "noopener noreferrer" }, item.title)
    : item.title;
  const facts = Object.entries(item.facts)
    .sort(([, one], [, other]) => isNaN(one[0]) - isNaN(other[0]))
    .slice(0, FACTS_SHOWN)
    .map(([name, values]) => factText(name.replaceAll("_", " "), values));
  const buttons = Object.entries(FEEDBACK).map(([feedback, kind]) => {
    const button = element("button", {}, words[feedback]);
    button.onclick = () => onFeedback(item.id, feedback, button.ariaPressed === "true");
    Object.assign(button.dataset, { key: `item:${item.id}`, kind });
    Object.assign(button, { ariaLabel: `${words[feedback]}: ${item.title}`, ariaPressed: "false" });
    return button;
  });
  return element(
    "li",
    { className: "card" },
    element("h3", {}, title),
    element("p", { className: "facts" }, facts.join(" · ")),
    item.description && element("p", { className: "description" }, item.description),
    item.steps.length ? path(item) : element("p", { className: "reason" }, item.reason),
    element("div", { className: "feedback" }, ...buttons),
  );
}

function factText(name, values) {
  return isNaN(values[0]) || name === "year" ? values.slice(0, 3).join(", ") : `${name} ${values[0]}`;
}

function path({ steps, reason }) {
  const parts = steps.map((text, place) => element("span", { className: place % 2 ? "edge" : "node" }, text));
  return element("div", { className: "path", role: "img", ariaLabel: reason, title: reason },
    element("small", {}, words.why), ...parts);
}

export function chip({ kind, label }, onRemove) {
  return element(
    "li",
    { className: `chip ${kind}` },
    element("span", {}, element("small", {}, words.kinds[kind]), " ", label),
    removeButton(label, onRemove),
  );
}

export function keptRow({ key, stance, label }, onCorrect, onRemove) {
  const stances = new Set([stance, "liked", "disliked", key.startsWith("item:") ? "seen" : stance]);
  const options = [...stances].map((own) => new Option(words.kinds[own], own));
  const select = element("select", { ariaLabel: label }, ...options);
  select.onchange = () => onCorrect(select.value);
  return element("li", {}, element("span", {}, label), select, removeButton(label, onRemove));
}

function removeButton(label, onclick) {
  return element("button", { className: "remove", ariaLabel: `${words.remove}: ${label}`, onclick }, "×");
}
