// A class card of the Teach page.
export { showCard as default } from "./card.js";

// While files are dragged over the page, each card's uploader covers its card.
let dragging;
addEventListener("dragover", ({ dataTransfer }) => {
  if (!dataTransfer.types.includes("Files")) return;
  document.body.dataset.dragging = "";
  clearTimeout(dragging);
  dragging = setTimeout(() => delete document.body.dataset.dragging, 500);
}, true);
