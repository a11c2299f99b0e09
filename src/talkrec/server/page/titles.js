// Completes a title from the last words typed.

import { call } from "./api.js";
import { element } from "./views.js";

const PAUSE_MS = 200;
const MAX_WORDS = 4;

const fold = (text) => text.normalize("NFKD").replace(/[^\p{L}\p{N}]/gu, "").toLowerCase();

export function completeTitles(input, list) {
  let choices = [];
  let active = -1;
  let timer;

  function show(found, place = -1) {
    [choices, active] = [found, place];
    const rows = found.map(({ title }, number) =>
      element("li", {
        id: `title-${number}`,
        role: "option",
        ariaSelected: String(number === active),
        onmousedown: (event) => (event.preventDefault(), choose(number)),
      }, title));
    list.replaceChildren(...rows);
    list.hidden = !rows.length;
    input.ariaExpanded = String(!list.hidden);
    input.setAttribute("aria-activedescendant", rows[active]?.id ?? "");
  }

  function choose(number) {
    const { title, start } = choices[number];
    input.value = `${input.value.slice(0, start)}${title} `;
    show([]);
  }

  // The longest run of last words that some title holds is what gets replaced.
  async function search() {
    const typed = input.value;
    const starts = [...typed.matchAll(/[\u3400-\u9fff]|[^\s\u3400-\u9fff]+/g)].map((word) => word.index);
    for (const start of starts.slice(-MAX_WORDS)) {
      const query = typed.slice(start);
      if (fold(query).length < (/[\u3400-\u9fff]/.test(query) ? 2 : 4) || query.length > 100) continue;
      const { items } = await call("GET", `v1/items?top=5&q=${encodeURIComponent(query)}`);
      if (input.value !== typed) return;
      const found = items.filter(({ title }) => fold(title).includes(fold(query)));
      if (found.length) return show(found.map(({ title }) => ({ title, start })));
    }
  }

  input.addEventListener("input", () => {
    show([]);
    clearTimeout(timer);
    // Completion is a convenience: if it fails, typing goes on without it.
    if (/\S$/.test(input.value)) timer = setTimeout(() => search().catch(() => {}), PAUSE_MS);
  });
  input.addEventListener("blur", () => show([]));
  input.form.addEventListener("submit", () => show([]));
  input.addEventListener("keydown", (event) => {
    if (list.hidden || event.isComposing) return;
    if (event.key === "ArrowDown") show(choices, (active + 1) % choices.length);
    else if (event.key === "ArrowUp") show(choices, (active < 1 ? choices.length : active) - 1);
    else if (event.key === "Escape") show([]);
    else if (event.key === "Enter" && active >= 0) choose(active);
    else return;
    event.preventDefault();
  });
}
