// Everything from the repository or an agent is put on the page with textContent, so it stays text.
"use strict";

const byId = (id) => document.getElementById(id);
const rows = [...document.querySelectorAll("#grid tbody tr")];
let details; // Parsed on the first click, so that a large report opens quickly.

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function diff(text) {
  const kinds = [[/^(diff |index |--- |\+\+\+ |@@)/, "muted"], [/^\+/, "added"], [/^-/, "removed"], [/^/, ""]];
  const lines = text.trimEnd().split("\n");
  return element("pre", "diff", ...lines.map((line) => element("span", kinds.find(([p]) => p.test(line))[1], line + "\n")));
}

function folded(title, text, open) {
  if (!text.trim()) return "";
  const made = element("details", "", element("summary", "", title), element("pre", "", text));
  made.open = open;
  return made;
}

function trialCard(trial) {
  return element(
    "article", "",
    element("h3", "", `${trial.name} `, element("i", trial.reason), trial.label),
    element("p", "muted", trial.facts),
    folded("Test output", trial.why, true),
    folded("Checks", trial.checks, trial.failedCheck),
    trial.patch ? diff(trial.patch) : element("p", "muted", "No patch."),
    folded("Transcript", trial.transcript, false),
  );
}

function openTask(row) {
  details ??= JSON.parse(byId("details").textContent);
  const task = details[row.dataset.task];
  const fix = element("article", "", element("h3", "", "The real fix"), diff(task.fix));
  byId("detail-title").textContent = row.querySelector("button").textContent;
  byId("detail-body").replaceChildren(
    folded("Prompt", task.prompt, true),
    folded("Target tests", task.targets, false),
    element("div", "pair", fix, element("div", "", ...task.trials.map(trialCard))),
  );
  byId("detail").showModal();
  byId("detail").scrollTop = 0;
}

function filter() {
  const words = byId("search").value.trim().toLowerCase();
  for (const row of rows) {
    const agrees = byId("disagreements").checked && !("disagree" in row.dataset);
    row.hidden = agrees || !row.cells[0].textContent.toLowerCase().includes(words);
  }
}

byId("disagreements").addEventListener("change", filter);
byId("search").addEventListener("input", filter);
byId("grid").addEventListener("click", (event) => {
  const row = event.target.closest("tbody tr");
  if (row) openTask(row);
});
byId("detail").addEventListener("click", (event) => {
  if (event.target === byId("detail")) byId("detail").close();
});
