// What the views share. The trace's texts reach the document only as text nodes and attributes.

const page = JSON.parse(document.getElementById("data").textContent);
const groups = new Map(page.memo.groups.map((group) => [group.id, group]));
const text = (index) => page.texts[index];

/** An element from `tag.class.class`, optional attributes, and children. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) element.append(child);
  }
  return element;
}

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

function number(value) {
  if (value === undefined) return "";
  if (value === null) return "∞";
  if (value === Number.MAX_VALUE) return "over 1e25";
  if (value >= 1e12 || (value > 0 && value < 1e-3)) return value.toExponential(2).replace("+", "");
  return (value >= 100 ? whole : digits).format(value);
}

const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

function time(nanos) {
  const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([size]) => nanos >= size) ?? [1, "ns"];
  return `${digits.format(nanos / size)} ${unit}`;
}

/** How much more `cost` is than `base`. */
function excess(cost, base) {
  if (cost === base) return "tie";
  const ratio = cost / base;
  if (!Number.isFinite(ratio) || ratio < 1 || cost === Number.MAX_VALUE) return "";
  if (ratio >= 2) return `${number(ratio)}×`;
  return ratio < 1.0001 ? "<0.01%" : `+${Number((100 * (ratio - 1)).toPrecision(2))}%`;
}

/** An operator, with its first word set off. */
function operator(index) {
  const [, name, rest] = text(index).match(/^(\w*)(.*)$/s);
  return h("span.op", { title: text(index) }, h("b", name), rest);
}

function bar(share) {
  const fill = h("i");
  fill.style.width = `${100 * Math.min(1, share || 0)}%`;
  return h("span.bar", fill);
}

/** A table. A heading that starts with `#` is over numbers. */
function table(kind, headings, rows) {
  const heading = (name) => h(name.startsWith("#") ? "th.n" : "th", name.replace("#", ""));
  return h(`table.${kind}`, h("thead", h("tr", headings.map(heading))), h("tbody", rows));
}

const section = (title, aside, ...body) => h("section", h("h2", title, h("small", aside)), body);
const leftOut = (message) => h("p.left-out", `Left out: ${message}.`);
const goalRoute = (view, goal) => `#${view}/${goal.group}/${goal.required ?? ""}`;

/** For each line of an outline, the strokes that tie it to its parent. */
function strokes(lines) {
  const DEEPEST = 32;
  const followed = [];
  const draw = ({ depth }) => {
    followed.length = depth + 1;
    const own = followed[depth] ? "├ " : "└ ";
    followed[depth] = true;
    if (depth > DEEPEST) return `${"  ".repeat(DEEPEST - 3)}${`[${depth}]`.padEnd(6)}${own}`;
    return depth ? Array.from(followed.slice(1, depth), (on) => (on ? "│ " : "  ")).join("") + own : "";
  };
  return [...lines].reverse().map(draw).reverse();
}
