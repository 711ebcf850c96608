// The memo: the list of groups, and the panel that shows one.

/** An input's name within a group. Long names differ in few tables, so say which it lacks. */
function shortName(input, group) {
  const [part, all] = [input, group].map(({ name }) => text(name).split(", "));
  const lacks = all.filter((source) => !part.includes(source));
  const isPart = lacks.length > 0 && lacks.length + part.length === all.length && !text(group.name).includes("…");
  return isPart && part.length > lacks.length + 3 ? `all but ${lacks.join(", ")}` : text(input.name);
}

function goalLink(view, goal, name = text(goal.name)) {
  const label = [name, "required" in goal && h("em", ` ${text(goal.required)}`)];
  if (groups.has(goal.group)) return h("a.goal", { href: goalRoute(view, goal), title: text(goal.name) }, label);
  const title = "group" in goal ? "Left out of this page" : "The search never made this group";
  return h("span.goal", { title }, label);
}

function alternativeRow(view, group, alternative, winner) {
  const { verdict, cost, own, limit, inputs } = alternative;
  const isBound = verdict === "pruned" || verdict === "open";
  const term = (input) =>
    h("span.term", "+ ", goalLink(view, input, shortName(input, group)), input.solved ? " " : " ≥ ", number(input.cost));
  return h(`tr.${verdict}`,
    h("td", h("span.verdict", verdict)),
    h("td.what", operator(alternative.op),
      h("div.sum", h("span.term", isBound ? "own ≥ " : "own ", number(own)), inputs.map(term),
        alternative.rule !== null && h("span.rule", text(alternative.rule)))),
    h("td.n", { title: cost ?? "" }, isBound && cost !== null && "≥ ", number(cost),
      isBound && h("div.limit", { title: limit ?? "" }, `limit ${number(limit)}`)),
    h("td.n.excess", verdict !== "won" && winner !== undefined && excess(cost, winner)));
}

function searchedLine({ space, cost, solved, limit }) {
  const under = limit === null ? "" : ` under a limit of ${number(limit)}`;
  const found = solved ? `best plan ${number(cost)}` : `none under ${number(cost)}`;
  return h("li", space === null ? "Searched" : `${text(space)}: searched`, `${under}; ${found}`);
}

function goalSection(view, group, goal, isOpen) {
  const { alternatives, searches, solved, cost } = goal;
  const facts = solved
    ? [goal.rows !== null && `${count(goal.rows, "row")} · `, `cost ${number(cost)}`]
    : cost === null ? "it has no plan" : `no plan costs less than ${number(cost)}`;
  const inSpaces = searches.filter((searched) => searched.space !== null);
  const rows = alternatives.map((one) => alternativeRow(view, group, one, solved ? cost : undefined));
  const more = `${goal.uncounted ? "over " : ""}${count(goal.left_out, "alternative")}`;
  return h("details", isOpen ? { open: "" } : {},
    h("summary", goal.required === null ? "Cheapest plan" : `Cheapest ${text(goal.required)}`, h("small", facts)),
    rows.length > 0 && table("alternatives", ["", "Alternative", "#Cost", "#vs best"], rows),
    (goal.left_out > 0 || goal.uncounted) && leftOut(`${more} with higher costs or bounds`),
    h("ul.searches", (inSpaces.length ? inSpaces : searches).map(searchedLine),
      !searches.length && h("li", "No search of it is on record.")));
}

function groupPanel(view, id, required) {
  const group = groups.get(id);
  if (!group) return h("p.hint", "Choose an operator or a group to see its alternatives.");
  const expression = ({ op, inputs, unexplored }) => h("li", operator(op),
    h("div.sum", inputs.map((input) => [goalLink(view, input), " "]), unexplored && h("span.rule", "not explored")));
  const asked = group.goals.find((goal) => goal.required === required) ?? group.goals[0];
  return [
    h("h2", text(group.name), h("small", text(group.kind), group.in_plan && " · in the plan")),
    [asked, ...group.goals.filter((goal) => goal !== asked)].map((goal) => goalSection(view, group, goal, goal === asked)),
    group.goals_left_out > 0 && leftOut(`${count(group.goals_left_out, "goal")} with other properties`),
    group.expressions.length > 0 && h("details",
      h("summary", "Expressions", h("small", number(group.expressions.length + group.expressions_left_out))),
      h("ul.expressions", group.expressions.map(expression)),
      group.expressions_left_out > 0 && leftOut(count(group.expressions_left_out, "expression"))),
    h("p.hint", "A pruned alternative has a bound that is not under its limit. Both are as they stood when the search ended."),
  ];
}

/** A view with something to choose from on the left, and the chosen group on the right. */
function besideGroup(view, left, first) {
  const panel = h("aside");
  const element = h("div.columns", h("div", left), panel);
  function show(id = first?.group, required = first?.required) {
    const goal = { group: Number(id), required: required === "" || required === undefined ? null : Number(required) };
    panel.replaceChildren(h("div", groupPanel(view, goal.group, goal.required)));
    panel.scrollTop = 0;
    for (const link of element.querySelectorAll("a.row")) {
      link.closest("tr").classList.toggle("chosen", link.hash === goalRoute(view, goal));
    }
  }
  return { element, show };
}

function memoView() {
  const rows = page.memo.groups.map(({ id, name, kind, in_plan, goals: [goal] }) =>
    h(in_plan ? "tr.in-plan" : "tr",
      h("td.what", h("a.row.op", { href: goalRoute("memo", { group: id }), title: text(name) },
        text(name), h("small", text(kind)))),
      h("td.n", number(goal.rows ?? undefined)),
      h("td.n", !goal.solved && "≥ ", number(goal.cost))));
  const filter = h("input", { type: "search", placeholder: "Filter by tables, such as: orders customer", "aria-label": "Filter" });
  const words = (string) => string.toLowerCase().split(/[\s,]+/).filter(Boolean);
  filter.oninput = () => page.memo.groups.forEach((group, at) => {
    const names = words(text(group.name));
    rows[at].hidden = !words(filter.value).every((word) => names.some((name) => name.startsWith(word)));
  });
  const more = page.memo.groups_left_out;
  return besideGroup("memo", section("Groups", "those of the plan first, then those nearest to it",
    more > 0 && leftOut(`${count(more, "group")}; every group of the winning plan is here`),
    filter, table("list", ["Group", "#Rows", "#Cost"], rows)), { group: page.memo.groups[0]?.id });
}
