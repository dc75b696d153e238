// The list of runs, the controls and the tables.

/** Past the palette's end, hues go on by the golden angle. */
function setColours() {
  const palette = styleValue("--palette").split(/\s+/);
  for (const { index } of runs) {
    const colour = palette[index] ?? `hsl(${Math.round(index * 137.5) % 360}, 60%, 55%)`;
    document.documentElement.style.setProperty(`--run-${index}`, colour);
  }
}

/** A card with a table that scrolls. */
const scrolling = (headings, rows) => element("div", { className: "card scroll" }, table(headings, rows));

function showDifferences() {
  const shown = runs.filter((run) => run.shown);
  const { rows, count } = report.differences;
  const differing = rows
    .map(([key, ...values]) => [key, ...shown.map((run) => values[run.index])])
    .filter(([, ...values]) => shown.length === runs.length || new Set(values).size > 1)
    .sort(([a], [b]) => byName(a, b));
  const cells = differing.map((row) => row.map((text) => (text === null ? quiet("not set") : element("code", {}, text))));
  const section = byId("differences");
  section.hidden = shown.length < 2;
  section.replaceChildren(section.firstChild, cells.length > 0 ? scrolling(["Key", ...shown.map(runLabel)], cells) : quiet("None.", "p"));
  if (count > rows.length) section.append(quiet(`The page has the first ${rows.length} of ${withCommas(count)} keys.`, "p"));
}

function showEvents() {
  const rows = runs.filter((run) => run.shown).flatMap((run) => run.events.map((event) => [
    runLabel(run),
    withCommas(event.step),
    event.kind === "resume" ? "resumed" : hasHappened(run, event) ? "changed" : "planned",
    element("code", {}, event.text),
  ]));
  const section = byId("events");
  section.hidden = rows.length === 0;
  section.replaceChildren(section.firstChild, scrolling(["Run", "Step", "Event", "Settings"], rows));
}

function showRuns() {
  Chart.redrawAll();
  showDifferences();
  showEvents();
  for (const series of SampleSeries.all) series.update();
  for (const link of document.querySelectorAll("nav a")) link.hidden = document.querySelector(link.hash).hidden;
}

function addRunList() {
  const boxes = runs.map((run) => {
    const box = element("input", { type: "checkbox", checked: true, autocomplete: "off" });
    const total = run.total_steps > run.step ? ` of ${withCommas(run.total_steps)}` : "";
    const state = element("span", { className: ["failed", "dead"].includes(run.state) ? "alarm" : "", title: run.reason ?? "" }, run.state);
    const progress = element("span", { className: "quiet" }, state, ` · step ${withCommas(run.step)}${total}`);
    byId("runs").append(coloured(element("label", {}, box, element("span", { className: "run" }, run.name), progress), run));
    return box;
  });
  const all = element("input", { type: "checkbox", checked: true, autocomplete: "off" });
  if (runs.length > 3) byId("runs").firstElementChild.after(element("label", {}, all, "All"));
  byId("runs").addEventListener("change", ({ target }) => {
    for (const run of runs) run.shown = boxes[run.index].checked = (target === all ? all : boxes[run.index]).checked;
    all.checked = runs.every((run) => run.shown);
    showRuns();
  });
}

function listenToControls() {
  const onInput = (id, apply) => byId(id).addEventListener("input", ({ target }) => {
    apply(target);
    Chart.redrawAll();
  });
  onInput("smoothing", (slider) => (view.smoothing = slider.valueAsNumber));
  onInput("logarithmic", (box) => (view.logarithmic = box.checked));
  onInput("filter", (field) => filterCurves(field.value));
  addEventListener("scroll", () => (byId("tooltip").hidden = true));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    setColours();
    Chart.redrawAll();
  });
}

document.title = `${runs.length === 1 ? runs[0].name : `${runs.length} runs`} · graft report`;
byId("made").textContent = `${new Date(report.time * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" })} · graft ${report.version}`;
for (const run of runs) {
  // A job's heartbeat lags behind its metrics, and may be missing.
  run.step = Math.max(run.step, ...[...run.curves.values()].map((curve) => curve.points.x.at(-1) ?? 0));
  byId("notes").append(...run.notes.map((note) => element("li", {}, runLabel(run), ": ", note)));
}
setColours();
addRunList();
addCurves();
addSamples();
showRuns();
listenToControls();
