// What all parts of the page share. The four scripts are joined into one, and this comes first.
//
// A run's text only ever becomes a text node. None of it goes to Plotly, whose labels interpret some HTML.
"use strict";

const report = JSON.parse(document.getElementById("data").textContent);
const runs = report.runs.map((run, index) => ({ ...run, index, shown: true, curves: new Map(Object.entries(run.curves)) }));

const byId = (id) => document.getElementById(id);
const byName = new Intl.Collator("en", { numeric: true }).compare;
const styleValue = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const withCommas = (number) => number.toLocaleString("en");

/** A new element. Children that are strings become text, and null ones are skipped. */
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child !== null));
  return node;
}

const quiet = (text, tag = "span") => element(tag, { className: "quiet" }, text);

function table(headings, rows) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  return element("table", {}, row("th", headings), ...rows.map((cells) => row("td", cells)));
}

/** Gives the node the run's colour, as the property --run. */
function coloured(node, run) {
  node.style.setProperty("--run", `var(--run-${run.index})`);
  return node;
}

const runLabel = (run) => coloured(element("span", { className: "run dotted" }, run.name), run);

/** The index of the last of the ascending `values` that is at most `limit`, or -1. */
function lastAtMost(values, limit) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

