// The Glossary button and its dialog, which no rerun sends or opens.
import { addTitleTool } from "./title_tools.js";

const ICON_PATH = "M12 6c-2-2-6-2-9-1v14c3-1 7-1 9 1 2-2 6-2 9-1V5c-3-1-7-1-9 1v14";
const MARKUP = `
  <dialog class="glossary" aria-label="Glossary" closedby="any">
    <header>
      <h2>Glossary</h2>
      <input type="search" placeholder="Find a term" aria-label="Find a term">
      <form method="dialog"><button autofocus>Close</button></form>
    </header>
    <table><thead><tr><th>Term<th>Meaning<th>Keras<th>PyTorch<tbody></table>
    <p hidden>No entry has that text.</p>
  </dialog>`;

/** Add the button and the dialog to the app, unless they are there. */
export function installGlossary() {
  const app = document.querySelector(".stApp");
  if (!app || app.querySelector(".glossary")) return;
  const styles = Object.assign(document.createElement("link"), { rel: "stylesheet", href: new URL("glossary.css", import.meta.url) });
  app.append(styles);
  app.insertAdjacentHTML("beforeend", MARKUP);
  const dialog = /** @type {HTMLDialogElement} */ (app.querySelector(".glossary"));
  const input = /** @type {HTMLInputElement} */ (dialog.querySelector("input"));
  const body = /** @type {HTMLElement} */ (dialog.querySelector("tbody"));
  const emptyMessage = /** @type {HTMLElement} */ (dialog.querySelector("p"));
  const termsModule = import("./glossary_terms.js");

  async function renderMatches() {
    const query = input.value.trim().toLowerCase();
    const matches = (await termsModule).TERMS.filter((entry) => entry.join(" ").toLowerCase().includes(query));
    body.replaceChildren(...matches.map(createRow));
    emptyMessage.hidden = matches.length > 0;
  }

  input.oninput = renderMatches;
  addTitleTool("Glossary", ICON_PATH, async () => {
    await renderMatches();
    dialog.showModal();
  });
}

/** @param {string[]} entry */
function createRow(entry) {
  const row = document.createElement("tr");
  row.append(...entry.map((textContent, index) => Object.assign(document.createElement(index ? "td" : "th"), { textContent })));
  return row;
}
