// Reads a trace page as a person would, and reports what it saw on the console.
{
  const all = (selector) => [...document.querySelectorAll(selector)];
  const read = (selector) => document.querySelector(selector)?.textContent;
  /** Clicks on whatever the screen shows at the start of an element. */
  const click = (element) => {
    element.scrollIntoView({ block: "center" });
    const [box] = element.getClientRects();
    document.elementFromPoint(box.left + 2, box.top + box.height / 2).click();
  };

  // Asking for a size waits for the layout.
  document.body.getBoundingClientRect();
  const seen = { opened_ms: Math.round(performance.now()), title: read("h1"), embedded: 0 };

  const joins = all("main a.row").filter((row) => /Join$/.test(row.querySelector("b").textContent));
  seen.joins = joins.reverse().map((join) => {
    click(join);
    seen.pruned ??= read("aside [open] .pruned");
    const beaten = all("aside [open] :is(.lost, .pruned)").length;
    return { clicked: join.querySelector(".op").textContent, won: read("aside [open] .won .op"), beaten };
  });

  const [input] = all("aside [open] :is(.lost, .pruned) a.goal");
  seen.followed = input.title;
  click(input);
  seen.opened = all("aside h2")[0].firstChild.textContent;

  seen.tabs = all("nav a").map((tab) => {
    click(tab);
    seen.embedded += all(":is(header, main) :is(script, img)").length;
    return all("main section").length > 0 && location.hash.slice(1);
  });
  const [canvas] = all("canvas");
  seen.painted = canvas.getContext("2d").getImageData(0, 0, canvas.width, 1).data.some(Boolean);
  console.log(`report ${JSON.stringify(seen)}`);
}
