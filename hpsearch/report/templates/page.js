const collator = new Intl.Collator("en", { numeric: true });

// A number, a text, or null for a cell without a value.
function valueOf(cell) {
  if (!("number" in cell.dataset)) return cell.textContent.trim() || null;
  const number = Number(cell.dataset.number);
  return Number.isNaN(number) ? null : number;
}

// Empty cells go last in both directions.
function compare(a, b, direction) {
  if (a === null || b === null) return (a === null) - (b === null);
  if (typeof a !== typeof b) return direction * (typeof a === "number" ? 1 : -1);
  return direction * (typeof a === "number" ? a - b : collator.compare(a, b));
}

for (const table of document.querySelectorAll(".sortable")) {
  const headings = [...table.tHead.rows[0].cells];
  const ranked = [...table.tBodies[0].rows]; // ties stay in the order of rank
  headings[0].ariaSort = "ascending";
  headings.forEach((heading, column) => {
    heading.addEventListener("click", () => {
      const direction = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = direction === 1 ? "ascending" : "descending";
      const byColumn = (a, b) =>
        compare(valueOf(a.cells[column]), valueOf(b.cells[column]), direction);
      table.tBodies[0].append(...[...ranked].sort(byColumn));
    });
  });
}

// A table that does not fit its box says how much of it is out of view.
for (const box of document.querySelectorAll(".scroll")) {
  const table = box.querySelector("table");
  const cue = Object.assign(document.createElement("p"), { className: "cue" });
  box.before(cue);
  const counted = (n, noun, arrow) => (n ? [`${n} more ${noun}${n > 1 ? "s" : ""} ${arrow}`] : []);
  const update = () => {
    const edge = box.getBoundingClientRect();
    const beyond = (parts, side) =>
      [...parts].filter((part) => part.getBoundingClientRect()[side] > edge[side] + 2).length;
    const columns = beyond(table.tHead.rows[0].cells, "right");
    const rows = beyond(table.tBodies[0].rows, "bottom");
    const hidden = [...counted(columns, "column", "→"), ...counted(rows, "row", "↓")];
    cue.hidden = box.scrollWidth <= box.clientWidth && box.scrollHeight <= box.clientHeight;
    cue.textContent = hidden.length ? `Scroll for ${hidden.join(" and ")}` : "End of the table";
    box.classList.toggle("clipped", columns > 0);
  };
  box.addEventListener("scroll", update);
  new ResizeObserver(update).observe(box);
  update();
}
