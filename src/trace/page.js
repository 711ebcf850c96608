// The header, the views of plans, Hep steps and rules, and the way from one to another.

function treeTable({ lines, cut }) {
  // An operator's own cost is what its inputs leave of its total.
  const [own, parents] = [lines.map((line) => line.cost), []];
  lines.forEach((line, at) => {
    if (line.depth) own[parents[line.depth - 1]] -= line.cost;
    parents[line.depth] = at;
  });
  const hasCost = "cost" in lines[0];
  const rows = strokes(lines).map((stroke, at) => {
    const { op, rows, cost, goal } = lines[at];
    const label = [h("span.stroke", stroke), operator(op)];
    return h("tr",
      h("td.what", goal ? h("a.row", { href: goalRoute("plan", goal) }, label) : h("span.row", label)),
      h("td.n", number(rows)),
      hasCost && [h("td.n", number(cost)), h("td", { title: `Its own cost: ${number(Math.max(0, own[at]))}` }, bar(own[at] / lines[0].cost))]);
  });
  const headings = ["Operator", lines.some((line) => "rows" in line) ? "#Rows" : "", ...(hasCost ? ["#Cost", "Share"] : [])];
  return [table("list", headings, rows), cut && leftOut(`the operators after the first ${number(lines.length)}`)];
}

function planView() {
  const { query, baseline, memo: { plan } } = page;
  const tree = (title, aside, outline) => outline.lines.length > 0 && section(title, aside, treeTable(outline));
  const choice = plan.lines.find((line) => groups.get(line.goal.group)?.goals[0].alternatives.length > 1);
  return besideGroup("plan", [
    tree("After", "the winning plan; click an operator to see what it beat", plan),
    tree("Before", "the plan in the written order", baseline),
    tree("Query", "as it came in", query),
  ], (choice ?? plan.lines[0])?.goal);
}

/** For each line, its operator with those of its inputs. A step changed the line if it changed this. */
function signatures({ lines }) {
  const [all, parents] = [lines.map((line) => `${line.op}:`), []];
  lines.forEach((line, at) => {
    if (line.depth) all[parents[line.depth - 1]] += ` ${line.op}`;
    parents[line.depth] = at;
  });
  return all;
}

function hepView() {
  function side(outline, other, mark) {
    const [{ lines, cut }, own, kept] = [outline, signatures(outline), signatures(other)];
    const row = (stroke, at) => h(lines[at].folded || kept.includes(own[at]) ? "div.row" : `div.row.${mark}`,
      h("span.stroke", stroke), operator(lines[at].op), lines[at].folded && h("small", "unchanged below"));
    return h("div.side", strokes(lines).map(row), cut && leftOut(`the operators after the first ${lines.length}`));
  }
  const steps = page.steps.map(({ rule, before, after }, at) => section(text(rule), `step ${at + 1}`,
    h("div.difference", side(before, after, "removed"), side(after, before, "added"))));
  const none = !steps.length && h("p.hint", "Hep rewrote nothing.");
  return { element: h("div", steps, none, page.steps_left_out > 0 && leftOut(count(page.steps_left_out, "later step"))) };
}

function rulesView() {
  const slowest = page.rules.reduce((most, rule) => Math.max(most, rule.nanos), 0);
  const row = ({ name, calls, results, nanos }) => h(calls ? "tr" : "tr.idle",
    h("td.what", h("span.op", name)),
    [number(calls), number(results), time(nanos), calls > 0 && time(nanos / calls)].map((cell) => h("td.n", cell)),
    h("td", bar(nanos / slowest)));
  const phases = ["Hep", "Search"].map((phase) => {
    const rules = page.rules.filter((rule) => rule.phase === phase).sort((a, b) => b.nanos - a.nanos);
    const aside = `${time(rules.reduce((sum, rule) => sum + rule.nanos, 0))} in rules, summed over threads`;
    return rules.length > 0 && section(phase, aside, table("list", ["Rule", "#Calls", "#Results", "#Time", "#Per call", ""], rules.map(row)));
  });
  return { element: h("div.narrow", phases) };
}

const VIEWS = {
  plan: { label: "Plan", make: planView },
  hep: { label: "Hep", size: page.steps.length + page.steps_left_out, make: hepView },
  memo: { label: "Memo", size: groups.size, make: memoView },
  rules: { label: "Rules", size: page.rules.length, make: rulesView },
  timeline: { label: "Timeline", make: timelineView },
};

function figures({ cost, exact, stop, pruning, nanos, counts }) {
  const figure = (value, name) => h("div", h("dd", value), h("dt", name));
  const written = page.baseline.lines[0]?.cost;
  const early = { Deadline: "the deadline passed", MemoryCap: "memory ran out", Cancelled: "it was cancelled" }[stop];
  return h("dl",
    figure(number(cost), "cost"),
    written > cost && figure(excess(written, cost), "in written order"),
    figure(exact ? "exact" : "not exact", early ?? `pruning: ${pruning.toLowerCase()}`),
    figure(time(nanos), "search, traced"),
    counts.filter(([, value]) => value > 0).map(([name, value]) => figure(number(value), name)));
}

function omissions() {
  const sum = (items, size) => items.reduce((sum, item) => sum + size(item), 0);
  const parts = [
    [page.memo.groups_left_out, "group"],
    [sum(page.memo.groups.flatMap((group) => group.goals), (goal) => goal.left_out), "costlier alternative"],
    [sum(page.memo.threads, (thread) => thread.left_out), "short task"],
    [page.steps_left_out, "Hep step"],
  ].filter(([size]) => size > 0);
  return parts.length > 0 && leftOut(parts.map((part) => count(...part)).join(", "));
}

function render() {
  const [asked, ...rest] = location.hash.slice(1).split("/");
  const name = Object.hasOwn(VIEWS, asked) ? asked : "plan";
  const view = (VIEWS[name].made ??= VIEWS[name].make());
  if (!view.element.isConnected) document.querySelector("main").replaceChildren(view.element);
  view.show?.(...rest);
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#${name}` ? "page" : null;
}

function go(route) {
  history.pushState(null, "", route);
  render();
}

document.title = `${page.title} · mocona trace`;
document.querySelector("header").append(h("div",
  h("div.top", h("h1", page.title), page.search && figures(page.search)),
  page.warnings.map((warning) => h("pre.warning", warning)),
  h("nav", Object.entries(VIEWS).map(([name, { label, size }]) => h("a", { href: `#${name}` }, label, h("small", number(size)))), omissions())));
document.addEventListener("click", (event) => {
  const link = event.target.closest("a") ?? event.target.closest("tr")?.querySelector("a.row");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.hash);
});
addEventListener("popstate", render);
render();
