// The tasks on each thread, as flame charts: time runs across, and a task's children hang below it.

const OUTCOMES = {
  planned: "found a plan",
  bounded: "found none under its limit",
  explored: "explored",
  waited: "left to wait for another",
};

function timelineView() {
  const threads = page.memo.threads.filter((thread) => thread.spans.length);
  const most = (spans, field) => spans.reduce((most, span) => Math.max(most, span[field]), 0);
  const total = most(threads.flatMap((thread) => thread.spans), "end") || 1;
  const depths = threads.map((thread) => most(thread.spans, "depth") + 1);
  const row = Math.max(1, Math.min(18, Math.floor(900 / Math.max(...depths, 1))));
  let [from, to] = [0, total];

  const axis = h("div.axis");
  const status = h("p.status", "Drag to zoom in, and click a task to open its group.");
  const reset = h("button", "Show all");
  reset.onclick = () => zoom(0, total);

  const lanes = threads.map((thread, at) => {
    const [canvas, band] = [h("canvas"), h("i.band")];
    canvas.style.height = `${depths[at] * row}px`;
    const timeAt = (x) => from + (x / canvas.clientWidth) * (to - from);
    const spanAt = ({ offsetX: x, offsetY: y }) => thread.spans.find((span) =>
      span.depth === Math.floor(y / row) && span.start <= timeAt(x + 1) && timeAt(x - 1) <= span.end);
    let anchor = null;
    canvas.onpointerdown = (event) => {
      anchor = event.offsetX;
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      const [span, x] = [spanAt(event), event.offsetX];
      if (anchor !== null) Object.assign(band.style, { left: `${Math.min(anchor, x)}px`, width: `${Math.abs(anchor - x)}px` });
      if (span) status.replaceChildren(`${time(span.end - span.start)}, ${OUTCOMES[span.outcome]}: `, goalLink("memo", span));
    };
    canvas.onpointerup = (event) => {
      const [span, x, start] = [spanAt(event), event.offsetX, anchor ?? event.offsetX];
      [anchor, band.style.width] = [null, 0];
      if (Math.abs(start - x) > 4) zoom(timeAt(Math.min(start, x)), timeAt(Math.max(start, x)));
      else if (groups.has(span?.group)) go(goalRoute("memo", span));
    };
    const busy = thread.spans.reduce((sum, span) => sum + (span.depth ? 0 : span.end - span.start), 0);
    const tasks = count(thread.spans.length + thread.left_out, "task");
    const element = section(`Thread ${thread.index}`, `${tasks} · busy for ${Math.round((100 * busy) / total)}% of the search`,
      h("div.lane", canvas, band), thread.left_out > 0 && leftOut(`the ${number(thread.left_out)} shortest`));
    return { thread, canvas, element };
  });

  function draw({ thread, canvas }) {
    const [width, style, pen] = [canvas.clientWidth, getComputedStyle(canvas), canvas.getContext("2d")];
    [canvas.width, canvas.height] = [width * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${style.fontFamily}`;
    const letter = pen.measureText("m").width;
    const colours = Object.fromEntries(Object.keys(OUTCOMES).map((name) => [name, style.getPropertyValue(`--${name}`)]));
    const x = (nanos) => Math.min(width, Math.max(0, ((nanos - from) / (to - from)) * width));
    for (const span of thread.spans.filter((span) => span.end >= from && span.start <= to)) {
      const [left, length] = [x(span.start), x(span.end) - x(span.start)];
      pen.fillStyle = colours[span.outcome];
      pen.fillRect(left, span.depth * row, Math.max(0.5, length - 0.5), row - (row > 3));
      if (row < 12 || length < 4 * letter) continue;
      pen.fillStyle = style.color;
      pen.fillText(text(span.name).slice(0, (length - 6) / letter), left + 3, (span.depth + 0.5) * row + 3);
    }
  }

  function zoom(start, end) {
    [from, to] = [Math.max(0, start), Math.min(total, Math.max(end, start + 100))];
    const ticks = [0, 1, 2, 3, 4].map((tick) => (tick ? `+${time((tick * (to - from)) / 4)}` : time(from)));
    axis.replaceChildren(...ticks.map((tick) => h("span", tick)));
    reset.disabled = from === 0 && to === total;
    lanes.forEach(draw);
  }

  const show = () => zoom(from, to);
  addEventListener("resize", show);
  const legend = Object.entries(OUTCOMES).map(([name, meaning]) => h(`span.key.${name}`, meaning));
  const element = h("div", h("div.controls", h("p", legend, reset), status, axis), lanes.map((lane) => lane.element),
    h("p.hint", "Each bar is a task that optimizes or explores a group. The tasks that implement, enforce and cost its alternatives run inside it."));
  return { element, show };
}
