// The calculator's table. Pointing at a row or a volume, or stepping, shows that layer's arithmetic.

/**
 * @param {import("./types.js").Root} root
 * @param {import("./types.js").Component<{markup: string}>} component
 */
export default function renderLayerTable(root, { data }) {
  if (root.markup === data.markup) return;
  root.innerHTML = root.markup = data.markup;
  const rows = [...root.querySelectorAll("tbody tr")].map((row) => /** @type {HTMLElement} */ (row));
  const scroller = /** @type {HTMLElement} */ (root.querySelector(".scroller"));
  const explanation = /** @type {HTMLElement} */ (root.querySelector(".explanation"));
  let selectedRow = rows[0];

  /** @param {HTMLElement} row */
  function selectRow(row) {
    selectedRow = row;
    for (const element of root.querySelectorAll(".selected")) element.classList.remove("selected");
    row.classList.add("selected");
    root.querySelector(`svg [data-group="${row.dataset.group}"]`)?.classList.add("selected");
    explanation.innerHTML = row.querySelector("template")?.innerHTML ?? "";
  }

  /** @param {HTMLElement} row Scrolled to within the table, while the page stays still. */
  function revealRow(row) {
    selectRow(row);
    scroller.scrollTop = row.offsetTop - scroller.clientHeight / 2;
  }

  /** @param {number} offset */
  function moveSelection(offset) {
    const visibleRows = rows.filter((row) => !row.hidden);
    revealRow(visibleRows[(visibleRows.indexOf(selectedRow) + offset + visibleRows.length) % visibleRows.length]);
  }

  /** @param {HTMLElement} row */
  function toggleBlock(row) {
    const button = row.querySelector("button");
    if (!button) return;
    const wasOpen = button.ariaExpanded === "true";
    button.ariaExpanded = String(!wasOpen);
    for (const child of rows) if (child !== row && child.dataset.group === row.dataset.group) child.hidden = wasOpen;
  }

  root.onpointermove = root.onclick = (/** @type {MouseEvent} */ event) => {
    const target = /** @type {Element} */ (event.target), isClick = event.type === "click";
    const row = /** @type {HTMLElement | null} */ (target.closest("tbody tr"));
    const group = target.closest("svg [data-group]")?.getAttribute("data-group");
    const offset = target.closest("[data-offset]")?.getAttribute("data-offset");
    if (row && row !== selectedRow) selectRow(row);
    if (row && isClick) toggleBlock(row);
    if (group) revealRow(rows.filter(({ dataset }) => dataset.group === group)[0]);
    if (offset && isClick) moveSelection(Number(offset));
  };
  scroller.onkeydown = (event) => {
    const offset = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (offset) moveSelection(offset);
    else if (event.key === "Enter" && event.target === scroller) toggleBlock(selectedRow);
    else return;
    event.preventDefault();
  };
  selectRow(selectedRow);
}
