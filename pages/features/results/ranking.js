// Makes the rows of the table clickable.
export default function ({ data, parentElement, setTriggerValue }) {
  // Clicks can come faster than the server's answers, so the choice is followed here too.
  let chosen = data;
  const root = parentElement.querySelector(".root");
  requestAnimationFrame(() => restorePlace(root, chosen.at(-1)));
  document.removeEventListener("click", root.listener);
  root.listener = ({ target }) => {
    const run = target.closest(".ranking [data-run]")?.dataset.run;
    if (!run) return;
    const isTick = target.closest(".tick");
    root.focused = `.ranking [data-run="${run}"] td:nth-child(${isTick ? 1 : 2}) button`;
    if (!isTick) chosen = [run];
    else chosen = chosen.includes(run) ? chosen.filter((other) => other !== run) : [...chosen, run];
    setTriggerValue("picked", chosen);
  };
  document.addEventListener("click", root.listener);
  return () => document.removeEventListener("click", root.listener);
}

// Each choice draws the table afresh, which would lose the keyboard's place in it.
function restorePlace(root, run) {
  if (root.focused && document.activeElement === document.body) {
    document.querySelector(root.focused)?.focus({ preventScroll: true });
  }
  // A run that a link or a finished training chose may be out of sight in the list.
  const row = document.querySelector(`.ranking [data-run="${run}"]`);
  const list = row?.closest(".ranking");
  if (!list || run === root.shown) return;
  root.shown = run;
  const [inner, outer] = [row, list].map((element) => element.getBoundingClientRect());
  list.scrollTop += Math.max(inner.bottom - outer.bottom, 0) + Math.min(inner.top - outer.top, 0);
}
