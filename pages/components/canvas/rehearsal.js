// Until the visitor starts, digits write themselves. Each comes once from the server with all its
// frames, so a room of open pages costs the server nothing.
const WRITING_MS = 1900;
const HOLDING_MS = 3600;
const reels = [];

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function rehearse(paper, { view, digits, pen }, sharpness, client, isOver) {
  const show = (frame) => document.dispatchEvent(new CustomEvent("network-frame", { detail: { name: view, frame } }));
  const [width, height] = [paper.canvas.width / sharpness, paper.canvas.height / sharpness];
  paper.canvas.insertAdjacentHTML("afterend", `<svg class="rehearsal" viewBox="0 0 ${width} ${height}"><polyline stroke-width="${pen}"/><text x="50%" y="28" text-anchor="middle" font-size="22" font-weight="700" fill="#000" stroke="none"/></svg>`);
  const sheet = paper.canvas.nextElementSibling, isStill = matchMedia("(prefers-reduced-motion: reduce)").matches;
  const stop = () => (sheet.remove(), show(null));
  paper.canvas.addEventListener("pointerdown", stop, { once: true });

  for (let number = 0; !isOver(); number = (number + 1) % digits.length) {
    reels[number] ??= await client.call("rehearsal", digits[number], { isNeeded: () => !isOver() });
    while (window.digitLabLoadingCount || !document.documentElement.dataset.isLaidOut) await pause(50); // The view would miss a frame.
    const began = performance.now();
    for (let share = 0, shown = -1; share < 1 && !isOver(); await new Promise(requestAnimationFrame)) {
      const { points, frames, caption } = reels[number];
      share = isStill ? 1 : Math.min((performance.now() - began) / WRITING_MS, 1);
      sheet.firstChild.setAttribute("points", points.slice(0, 1 + share * points.length).join(" "));
      sheet.lastChild.textContent = share < 1 ? "" : caption;
      const due = Math.floor(share * frames.length) - 1;
      if (due > shown) show(frames[(shown = due)]);
    }
    if (isStill) return;
    // The digit stays for as long as someone is exploring the network.
    do await pause(HOLDING_MS);
    while (document.querySelector(`.st-key-${view}:is(:hover, :focus-within)`) && !isOver());
  }
}
