for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement;
    const body = heading.closest("table").tBodies[0];
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const rows = [...body.rows].sort((first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
      const [x, y] = [a, b].map((cell) => parseFloat(cell.dataset.number));
      if (isNaN(x) !== isNaN(y)) return isNaN(x) ? 1 : -1; // A cell with no number goes last either way.
      return sign * (isNaN(x) ? a.textContent.localeCompare(b.textContent, undefined, { numeric: true }) : x - y);
    });
    body.append(...rows);
  });
}
