// The address after # holds all that the reader has chosen, and `render` draws the page from it.
// Everything from the repository or an agent is put on the page as text nodes, so it stays text.
"use strict";

const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const rows = all("#grid tbody tr");
const controls = ["of", "against", "only", "variant", "q"].map(byId).filter(Boolean);
const pageTitle = document.title;
let parsed; // Parsed when first needed, so that a large report opens quickly.
const details = () => (parsed ??= JSON.parse(byId("details").textContent));
const chosen = () => new URLSearchParams(location.hash.slice(1));

function address(changes) {
  const next = chosen();
  for (const [name, value] of Object.entries(changes)) value ? next.set(name, value) : next.delete(name);
  return `#${next}`;
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  if (tag === "pre") made.tabIndex = 0;
  return made;
}

// A patch has a list of its files, and the line numbers of the new code. A finding is shown under the line that it names.
function diff(text, findings = {}) {
  const kinds = [[/^(diff |index |--- |\+\+\+ |@@|\.\.\. |\\|new file|deleted file)/, "muted"], [/^\+/, "added"], [/^-/, "removed"], [/^/, ""]];
  const notes = Object.entries(findings).flatMap(([check, found]) => found.map((finding) => [check, finding]));
  const made = element("pre", "diff"), files = [];
  let path = "", number = 0;
  for (const line of text.trimEnd().split("\n")) {
    const kind = kinds.find(([pattern]) => pattern.test(line))[1];
    const span = made.appendChild(element("span", kind, line + "\n"));
    if (line.startsWith("diff --git ")) files.push({ span, path: line.replace(/^.* "?b\//, "").replace(/"$/, "") });
    if (kind === "muted") {
      path = line.match(/^\+\+\+ b\/([^\t]*)/)?.[1] ?? path;
      number = Number(line.match(/^@@ \S+ \+(\d+)/)?.[1] ?? number);
    } else if (kind !== "removed") {
      if (number) span.dataset.line = number;
      const place = `${path}:${number++}: `;
      for (const [check, finding] of notes.filter((note) => note[1].startsWith(place))) {
        made.append(element("span", "finding", `${check}: ${finding.slice(place.length)}\n`));
      }
    }
  }
  const entries = files.map(({ span, path }) => {
    const button = element("button", "", path);
    button.addEventListener("click", () => (made.scrollTop += span.getBoundingClientRect().top - made.getBoundingClientRect().top));
    return element("li", "", button);
  });
  return element("div", "", element("ul", "file-list", ...entries), made);
}

function folded(title, text, open) {
  if (!text.trim()) return "";
  const made = element("details", "", element("summary", "", title), element("pre", "", text));
  made.open = open;
  return made;
}

function whenOpened(box, content) {
  box.addEventListener("toggle", () => box.append(content()), { once: true });
  return box;
}

function trialCard(trial, fix) {
  const failed = Object.keys(trial.findings);
  const heading = element("h2", "", `${trial.name} `, element("span", `badge ${trial.reason}`, trial.label));
  heading.append(...failed.flatMap((check) => [" ", element("span", "badge worse", `fails ${check}`)]));
  heading.tabIndex = -1;
  return element(
    "article", "trial", heading,
    element("p", "muted", trial.facts),
    ...[...trial.mistakes, ...trial.flags].map((note) => element("p", "flag", note)),
    element("h3", "", "Its patch"),
    trial.patch ? diff(trial.patch, trial.findings) : element("p", "muted", "It has none."),
    whenOpened(element("details", "narrow", element("summary", "", "The real fix")), () => diff(fix)),
    folded(trial.whyTitle, trial.why, true),
    folded("Checks", trial.checks, failed.length > 0),
    folded("Transcript", trial.transcript, false),
  );
}

function matches(state, variant, marks) {
  const only = state.get("only"), wanted = state.get("variant");
  return (!wanted || wanted === variant) && (!only || only === "disagree" || marks.includes(only));
}

function showTask(row, state) {
  const task = details().tasks[row.dataset.task];
  const cards = task.trials.map((trial) => trialCard(trial, task.fix));
  byId("task-title").textContent = document.title = row.querySelector("a").textContent;
  byId("back").href = address({ task: "", trial: "" });
  byId("task-body").replaceChildren(
    folded("What the agent was asked", task.prompt, true),
    folded("The tests that decide", task.targets, false),
    element("div", "beside", element("article", "fix", element("h2", "", "The real fix"), diff(task.fix)), element("div", "", ...cards)),
  );
  const isAsked = (trial) => state.has("trial")
    ? trial.variant === state.get("trial")
    : state.get("only")?.includes(":") && matches(state, trial.variant, trial.marks);
  const asked = cards.filter((_, index) => isAsked(task.trials[index]));
  asked.forEach((card) => card.classList.add("asked"));
  for (const finding of asked.flatMap((card) => card.querySelector(".finding") ?? [])) {
    const patch = finding.parentNode;
    patch.scrollTop = finding.getBoundingClientRect().top - patch.getBoundingClientRect().top - patch.clientHeight / 2;
  }
  scrollTo(0, 0);
  (asked[0]?.firstChild ?? byId("task-title")).focus();
}

function showOverview(state) {
  document.title = pageTitle;
  for (const control of controls) {
    control.value = state.get(control.id) ?? "";
    if (control.selectedIndex < 0) control.selectedIndex = 0;
  }
  for (const comparison of all(".comparison")) {
    const against = byId("against").value, of = byId("of").value === against ? "" : byId("of").value;
    comparison.hidden = comparison.dataset.against !== against;
    for (const part of all("[data-of]", comparison)) part.hidden = Boolean(of) && part.dataset.of !== of;
  }
  const shown = new URLSearchParams(controls.map((control) => [control.id, control.value]));
  const pair = [shown.get("of"), shown.get("against")];
  const isPair = Boolean(pair[0]) && pair[0] !== pair[1];
  byId("between").textContent = isPair && shown.get("only") === "disagree" ? `, on which ${pair.join(" and ")} differ` : "";
  const words = byId("q").value.trim().toLowerCase();
  for (const row of rows) {
    const hasMark = all("td", row).some((cell) => matches(shown, cell.dataset.label, cell.dataset.marks.split("|")));
    const cells = all("td", row).filter((cell) => cell.dataset.standing && (!isPair || pair.includes(cell.dataset.label)));
    const agrees = shown.get("only") === "disagree" && new Set(cells.map((cell) => cell.dataset.standing)).size < 2;
    // So that a link which is copied, or opened in a new tab, keeps the filter.
    row.querySelector("a").href = address({ task: row.dataset.task, trial: "" });
    row.hidden = agrees || !hasMark || !row.cells[0].textContent.toLowerCase().includes(words);
  }
  byId("listed").textContent = rows.filter((row) => !row.hidden).length;
}

let left; // The link that opened a task, and how far the report was scrolled then.

function render() {
  const state = chosen(), row = rows.find((each) => each.dataset.task === state.get("task"));
  if (row && !byId("overview").hidden) {
    left = { link: document.activeElement.closest(".mistake a") ?? row.querySelector("a"), scroll: scrollY };
  }
  byId("overview").hidden = Boolean(row);
  byId("task").hidden = !row;
  byId("unknown").hidden = Boolean(row) || !state.has("task");
  byId("unknown").textContent = `This report has no task ${state.get("task")}. It lists those that it has below.`;
  if (row) return showTask(row, state);
  showOverview(state);
  if (left) {
    scrollTo(0, left.scroll);
    left.link.focus();
    left = undefined;
  }
}

// A link to "#" alone would scroll to the top, and one to the present address would do nothing.
function go(target, replace) {
  history[replace ? "replaceState" : "pushState"](null, "", target);
  render();
}

for (const control of controls) {
  // One step back undoes a whole search, not one letter of it.
  control.addEventListener("input", () => go(address({ [control.id]: control.value }), control.id === "q" && chosen().has("q")));
}
document.addEventListener("click", (event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (event.target.closest("[data-jump]")) {
    event.preventDefault();
    return byId(event.target.dataset.jump).scrollIntoView();
  }
  const row = event.target.closest("#grid tbody tr"), link = event.target.closest("#breakdown a, #back");
  if (!row && !link) return;
  event.preventDefault();
  go(row ? address({ task: row.dataset.task, trial: event.target.closest("td")?.dataset.label }) : link.getAttribute("href"));
  if (link && link.id !== "back") {
    byId("tasks").scrollIntoView();
    byId("tasks").querySelector("h2").focus();
  }
});
for (const box of all("details.files")) whenOpened(box, () => diff(details().diffs[box.dataset.against][box.dataset.of]));
addEventListener("hashchange", render);
addEventListener("keydown", (event) => event.key === "Escape" && !byId("task").hidden && byId("back").click());

const opened = chosen();
if (matchMedia("(max-width: 40rem)").matches) {
  for (const fold of all(".fold")) fold.open = fold.parentNode.id === "measures" && (opened.has("of") || opened.has("against"));
}
render();
if (["only", "variant", "q"].some((name) => opened.has(name))) byId("tasks").scrollIntoView();
else if (opened.has("of") || opened.has("against")) byId("measures")?.scrollIntoView();
