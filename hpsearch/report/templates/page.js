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
  const ranked = [...table.tBodies]; // one for each candidate. Ties stay in the order of rank
  headings[0].ariaSort = "ascending";
  headings.forEach((heading, column) => {
    heading.addEventListener("click", () => {
      const direction = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = direction === 1 ? "ascending" : "descending";
      const valueIn = (body) => valueOf(body.rows[0].cells[column]);
      table.append(...[...ranked].sort((a, b) => compare(valueIn(a), valueIn(b), direction)));
    });
  });
}
