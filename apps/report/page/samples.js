// The samples of one name, with the runs side by side and one slider through their steps.

class SampleSeries {
  static all = [];

  /** `entries` has {run, series} for each run with samples of this name and kind. */
  constructor(entries) {
    const { name, kind } = entries[0].series;
    this.steps = [...new Set(entries.flatMap(({ series }) => series.frames.map((frame) => frame.step)))].sort((a, b) => a - b);
    const last = this.steps.length - 1;
    this.slider = element("input", { type: "range", min: 0, max: last, value: last, hidden: last === 0, ariaLabel: `The step of ${name}` });
    this.slider.addEventListener("input", () => this.update());
    this.output = element("output");
    this.frames = element("div", { className: kind === "text" ? "frames wide" : "frames" });
    this.figures = entries.map((entry) => this.addFigure(entry));
    const header = element("header", {}, element("h3", {}, name), element("label", { hidden: last === 0 }, this.slider, this.output));
    this.card = element("div", { className: "card series" }, header, this.frames);
    this.update();
    SampleSeries.all.push(this);
  }

  addFigure({ run, series }) {
    const media = {
      image: () => element("img", { alt: `${series.name} of ${run.name}` }),
      audio: () => element("audio", { controls: true, preload: "metadata" }),
      text: () => element("pre"),
    }[series.kind]();
    const caption = quiet("");
    const figure = element("figure", {}, element("figcaption", {}, runLabel(run), caption), media);
    if (series.kind === "image") {
      const sharpen = () => media.classList.toggle("enlarged", media.clientWidth >= 1.5 * media.naturalWidth);
      media.addEventListener("load", () => {
        if (media.naturalWidth > 2.5 * media.naturalHeight) this.frames.classList.add("wide");
        sharpen();
      });
      media.addEventListener("click", () => {
        figure.classList.toggle("open");
        sharpen();
      });
    }
    this.frames.append(figure);
    return { run, series, figure, caption, media, steps: series.frames.map((frame) => frame.step) };
  }

  /** Each run shows its last sample up to the slider's step. */
  update() {
    const step = this.steps[this.slider.valueAsNumber];
    this.output.textContent = `step ${withCommas(step)}`;
    for (const entry of this.figures) {
      const { run, series, figure, caption, media, steps } = entry;
      figure.hidden = !run.shown;
      const frame = series.frames[lastAtMost(steps, step)];
      media.style.visibility = frame ? "" : "hidden";
      const parts = [frame ? `step ${withCommas(frame.step)}` : "none yet"];
      if (series.frames.length < series.count) parts.push(`the page has ${series.frames.length} of ${withCommas(series.count)}`);
      if (frame?.reduced) parts.push(series.kind === "text" ? "only its start" : "compressed");
      caption.textContent = parts.join(" · ");
      if (frame && frame !== entry.frame) media[series.kind === "text" ? "textContent" : "src"] = frame.content;
      entry.frame = frame;
    }
    this.card.hidden = this.figures.every(({ run }) => !run.shown);
  }
}

function addSamples() {
  const byLabel = new Map();
  for (const run of runs) {
    for (const series of run.samples) {
      const label = `${["image", "audio", "text"].indexOf(series.kind)} ${series.name}`;
      byLabel.set(label, [...(byLabel.get(label) ?? []), { run, series }]);
    }
  }
  byId("samples").append(...[...byLabel.keys()].sort(byName).map((label) => new SampleSeries(byLabel.get(label)).card));
  byId("samples").hidden = byLabel.size === 0;
}

