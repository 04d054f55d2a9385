// Until a prediction is made, strip.css keeps the pointer off the page. This keeps the keys off.
const LOCKED = ":has(> .st-key-strip .st-key-lock) ~ *";
const BROWSERS_OWN = /^(Tab|Page.+|F\d+)$/;

function block(event) {
  if (!event.target.closest?.(LOCKED) || BROWSERS_OWN.test(event.key)) return;
  event.stopPropagation();
  if (!(event.ctrlKey || event.metaKey || event.altKey)) event.preventDefault();
}

export default function () {
  if (window.digitLabLock) return;
  window.digitLabLock = true;
  for (const type of ["keydown", "beforeinput", "click"]) addEventListener(type, block, true);
}
