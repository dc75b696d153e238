// A chart for each metric, with all runs in it.

const view = { smoothing: 0, logarithmic: false, steps: null };

function valueText(value) {
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 1e7)) return value.toExponential(3);
  return value.toLocaleString("en", size >= 1e4 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 5 });
}

/**
 * An exponential moving average whose memory is `window` steps, so runs that log at different rates are smoothed
 * alike. Of a thinned curve it takes the means, since the lowest and highest points would bias it.
 */
function smoothed(curve, window) {
  const { x, y, n } = curve.means ?? curve.points;
  let [weight, mean] = [0, 0];
  const averages = y.map((value, i) => {
    const count = n?.[i] ?? 1;
    weight = weight * Math.exp((x[Math.max(i - 1, 0)] - x[i]) / window) + count;
    mean += ((value - mean) * count) / weight;
    return mean;
  });
  return { x, y: averages };
}

/** The points, with a break in the line at each of the steps. */
function withGaps({ x, y }, steps) {
  const points = [...x.map((step, i) => [step, y[i]]), ...steps.map((step) => [step, null])].sort((a, b) => a[0] - b[0]);
  return { x: points.map((point) => point[0]), y: points.map((point) => point[1]) };
}

function nearestIndex(steps, step) {
  const before = Math.max(lastAtMost(steps, step), 0);
  return steps[before + 1] - step < step - steps[before] ? before + 1 : before;
}

const hasHappened = (run, event) => event.step <= run.step;

/** Beside the pointer, and below or above the plot, which it would otherwise hide. */
function showTooltip(content, pointer, plot) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...content);
  tooltip.hidden = false;
  const { width, height } = tooltip.getBoundingClientRect();
  const { top, bottom } = plot.getBoundingClientRect();
  const fitsRight = pointer.clientX + width + 32 < innerWidth;
  tooltip.style.left = `${Math.max(8, pointer.clientX + (fitsRight ? 16 : -width - 16))}px`;
  tooltip.style.top = `${Math.max(8, bottom + height + 8 < innerHeight ? bottom : top - height)}px`;
}

class Chart {
  static all = [];

  constructor(metric) {
    this.metric = metric;
    this.runs = runs.filter((run) => run.curves.has(metric));
    this.hint = quiet("");
    this.plot = element("div", { className: "plot", role: "img", ariaLabel: `${metric} by step` });
    this.card = element("div", { className: "card" }, element("header", {}, element("h3", {}, metric), this.hint), this.plot);
    this.isStale = true;
    // Only what is in sight is drawn.
    new IntersectionObserver((entries) => {
      this.isInSight = entries.at(-1).isIntersecting;
      this.drawIfDue();
    }, { rootMargin: "400px" }).observe(this.card);
    new ResizeObserver(() => this.redraw()).observe(this.plot);
    Chart.all.push(this);
  }

  static redrawAll() {
    for (const chart of Chart.all) chart.redraw();
  }

  redraw() {
    this.isStale = true;
    requestAnimationFrame(() => this.drawIfDue());
  }

  drawIfDue() {
    if (!this.isStale || !this.isInSight || this.plot.clientWidth === 0) return;
    this.isStale = false;
    const shown = this.runs.filter((run) => run.shown);
    const lastStep = Math.max(1, ...shown.map((run) => run.curves.get(this.metric).points.x.at(-1) ?? 0));
    const window = 0.1 * lastStep * view.smoothing ** 2;
    this.lines = shown.map((run) => {
      const curve = run.curves.get(this.metric);
      return { run, curve, colour: styleValue(`--run-${run.index}`), smooth: window > 0 ? smoothed(curve, window) : null };
    });
    const anyValue = (test) => this.lines.some(({ curve }) => curve.points.y.some(test));
    const logarithmic = view.logarithmic && anyValue((value) => value > 0);
    const hints = [];
    const thinned = this.lines.filter(({ curve }) => curve.means).map(({ curve }) => curve.count);
    if (thinned.length > 0) hints.push(`thinned from ${withCommas(Math.max(...thinned))} points; spikes kept`);
    if (view.logarithmic && anyValue((value) => value <= 0)) hints.push(logarithmic ? "values ≤ 0 are hidden" : "linear: no value is above 0");
    this.hint.textContent = hints.join(" · ");

    const isNew = this.plot.on === undefined;
    Plotly.react(this.plot, this.traces(), this.layout(logarithmic), { displayModeBar: false, showTips: false, doubleClick: "autosize" });
    if (isNew) this.listen();
  }

  traces() {
    const raw = this.lines.map(({ curve, colour, smooth }) => ({
      ...withGaps(curve.points, curve.not_finite),
      mode: curve.count <= 30 ? "lines+markers" : "lines",
      line: { color: colour, width: curve.count > 500 ? 1 : 1.7 },
      marker: { color: colour, size: 5 },
      opacity: smooth ? 0.2 : curve.count > 500 && this.lines.length > 1 ? 0.75 : 1,
    }));
    const smooth = this.lines.filter((line) => line.smooth).map((line) => ({
      ...withGaps(line.smooth, line.curve.not_finite),
      mode: "lines",
      line: { color: line.colour, width: 2 },
    }));
    const notFinite = this.lines.filter(({ curve }) => curve.not_finite.length > 0).map(({ curve, colour }) => ({
      x: curve.not_finite,
      y: curve.not_finite.map(() => 0.96),
      yaxis: "y2",
      mode: "markers",
      marker: { symbol: "x-thin", size: 7, line: { color: colour, width: 1.6 } },
    }));
    // Traces, which are far quicker than Plotly's shapes.
    const marks = this.lines.flatMap(({ run, colour }) => [["change", "5px,3px"], ["resume", "1px,3px"]].map(([kind, dash]) => {
      const steps = run.events.filter((event) => event.kind === kind && hasHappened(run, event)).map((event) => event.step);
      return {
        x: steps.flatMap((step) => [step, step, null]),
        y: steps.flatMap(() => [0, 1, null]),
        yaxis: "y2",
        mode: "lines",
        line: { color: colour, width: 1.2, dash },
        opacity: 0.8,
      };
    })).filter((trace) => trace.x.length > 0);
    return [...raw, ...smooth, ...notFinite, ...marks].map((trace) => ({ type: "scatter", hoverinfo: "none", ...trace }));
  }

  /** The axis for the values between the steps in view, or null if there are none. */
  valueRange(logarithmic) {
    const [from, to] = view.steps ?? [-Infinity, Infinity];
    let [low, high] = [Infinity, -Infinity];
    for (const { curve: { points: { x, y } } } of this.lines) {
      if (x[0] > to || x.at(-1) < from) continue;
      for (const value of y.slice(Math.max(lastAtMost(x, from), 0), lastAtMost(x, to) + 2)) {
        const height = logarithmic ? Math.log10(value) : value;
        if (Number.isFinite(height)) [low, high] = [Math.min(low, height), Math.max(high, height)];
      }
    }
    if (low > high) return null;
    // Around a constant, Plotly would leave 1 each way, and a learning rate would look like 0.
    const isConstant = high - low <= (logarithmic ? 1e-5 : 1e-5 * Math.abs(high));
    const margin = isConstant ? (logarithmic ? 0.5 : Math.abs(high) / 2 || 1) : 0.06 * (high - low);
    return [low - margin, high + margin];
  }

  layout(logarithmic) {
    const values = this.valueRange(logarithmic);
    const axis = (range) => ({ gridcolor: styleValue("--grid"), zeroline: false, ...(range ? { range: [...range] } : { autorange: true }) });
    return {
      width: this.plot.clientWidth,
      height: this.plot.clientHeight,
      margin: { l: 54, r: 16, t: 10, b: 28 },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: styleValue("--quiet") },
      showlegend: false,
      hovermode: "x",
      hoverdistance: -1,
      // On a touch screen, a drag scrolls the page.
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      xaxis: {
        ...axis(view.steps),
        type: "linear",
        linecolor: styleValue("--line"),
        showspikes: true,
        spikemode: "across",
        spikesnap: "cursor",
        spikedash: "solid",
        spikethickness: -2,
        spikecolor: styleValue("--quiet"),
      },
      yaxis: {
        ...axis(values),
        showticklabels: values !== null,
        type: logarithmic ? "log" : "linear",
        exponentformat: "e",
        minexponent: 4,
        minorloglabels: "complete",
        ticklabelstandoff: 4,
        automargin: true,
        fixedrange: true,
      },
      yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
    };
  }

  listen() {
    this.plot.on("plotly_hover", ({ xvals, event }) => showTooltip(this.account(xvals[0]), event, this.plot));
    this.plot.on("plotly_unhover", () => (byId("tooltip").hidden = true));
    this.plot.on("plotly_relayout", () => {
      const { autorange, range } = this.plot.layout.xaxis;
      view.steps = autorange ? null : [...range];
      Chart.redrawAll();
    });
  }

  /** What the tooltip says of a step: each run's nearest point, and the marks within a few pixels. */
  account(step) {
    const [from, to] = this.plot.layout.xaxis.range;
    const isNear = (other) => Math.abs(other - step) <= (7 * (to - from)) / this.plot.clientWidth;
    const rows = [];
    const remarks = [];
    for (const { run, curve, smooth } of this.lines) {
      const { x, y } = curve.points;
      const i = nearestIndex(x, step);
      const failure = curve.not_finite[nearestIndex(curve.not_finite, step)];
      if (x.length === 0 || isNear(failure) || Math.abs(failure - step) < Math.abs(x[i] - step)) {
        rows.push([runLabel(run), withCommas(failure), element("span", { className: "alarm" }, "not finite")]);
      } else {
        const average = smooth ? [valueText(smooth.y[nearestIndex(smooth.x, x[i])])] : [];
        rows.push([runLabel(run), withCommas(x[i]), valueText(y[i]), ...average]);
      }
      for (const event of run.events.filter((event) => hasHappened(run, event) && isNear(event.step))) {
        const when = ` ${event.kind === "change" ? "changed at" : "resumed from"} step ${withCommas(event.step)} `;
        remarks.push(element("p", {}, runLabel(run), quiet(when), element("code", {}, event.text)));
      }
    }
    const headings = ["run", "step", "value", ...(view.smoothing > 0 ? ["smoothed"] : [])];
    return [table(headings.map((heading) => quiet(heading)), rows), ...remarks.slice(0, 6)];
  }
}

/** A section for each kind of metric, with the results first and the timings folded. */
function addCurves() {
  const titles = new Map([
    ["loss", "Training"], ["train", "Training"], ["val", "Validation"],
    ...["lr", "grad_norm", "loss_scale", "skipped"].map((prefix) => [prefix, "Optimizer"]),
    ["perf", "Performance"],
  ]);
  const groups = new Map(["Training", "Validation", "Optimizer", "Other", "Performance"].map((title) => [title, []]));
  const metrics = [...new Set(runs.flatMap((run) => [...run.curves.keys()]))].sort(byName);
  for (const metric of metrics) groups.get(titles.get(metric.split("/")[0]) ?? "Other").push(new Chart(metric).card);
  for (const [title, cards] of groups) {
    if (cards.length === 0) continue;
    const charts = element("div", { className: "charts" }, ...cards);
    byId("curves").append(element("details", { open: title !== "Performance" }, element("summary", {}, title), charts));
  }
  if (metrics.length === 0) byId("curves").append(quiet("No metrics have been logged yet.", "p"));
}

function filterCurves(text) {
  for (const chart of Chart.all) chart.card.hidden = !chart.metric.toLowerCase().includes(text.trim().toLowerCase());
  for (const group of byId("curves").querySelectorAll("details")) {
    group.hidden = group.querySelector(".card:not([hidden])") === null;
    if (text !== "") group.open = true;
  }
}

