// The row of buttons in the title bar. No rerun sends them, and shell/style.css styles them.

/**
 * Add a button to the left of those already in the row. A narrow screen shows only its icon.
 * @param {string} label
 * @param {string} iconPath The `d` of a stroked path, in a 24×24 view box.
 * @param {() => void} onClick
 */
export function addTitleTool(label, iconPath, onClick) {
  const app = /** @type {HTMLElement} */ (document.querySelector(".stApp"));
  const row = app.querySelector(".title-tools") ?? app.appendChild(Object.assign(document.createElement("div"), { className: "title-tools" }));
  const button = Object.assign(document.createElement("button"), { title: label, ariaLabel: label, ariaHasPopup: "dialog", onclick: onClick });
  button.innerHTML = `<svg viewBox="0 0 24 24" aria-hidden="true"><path d="${iconPath}"/></svg><span>${label}</span>`;
  row.prepend(button);
}
