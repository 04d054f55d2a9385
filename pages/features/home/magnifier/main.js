// A picture beside a magnified piece of it, in which each pixel shows its number.
const SIDE = 7;
const LIGHT = 140; // Dark text reads better than white from here up.
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

export default function (root, { data: { pixels } }) {
  const size = pixels.length, cells = (values, text) => values.map((value) => `<span style="--grey:${value}" class="${value > LIGHT ? "light" : ""}">${text ? value : ""}</span>`).join("");
  if (!root.corner) root.innerHTML = `<div class="whole" tabindex="0" role="application" aria-label="Move the magnifier with the arrow keys"></div><div class="piece"></div>`;
  const [whole, piece] = root.children;
  whole.innerHTML = `${cells(pixels.flat(), false)}<i></i>`;
  root.style.cssText = `--size: ${size}; --side: ${SIDE}`;

  function look(...corner) {
    const [top, left] = (root.corner = corner.map((at) => Math.max(0, Math.min(size - SIDE, Math.round(at)))));
    Object.assign(whole.lastChild.style, { top: `${(100 * top) / size}%`, left: `${(100 * left) / size}%` });
    piece.innerHTML = cells(pixels.slice(top, top + SIDE).flatMap((row) => row.slice(left, left + SIDE)), true);
  }
  whole.onpointermove = whole.onpointerdown = ({ clientX, clientY }) => {
    const { left, top, width } = whole.getBoundingClientRect();
    look(((clientY - top) / width) * size - SIDE / 2, ((clientX - left) / width) * size - SIDE / 2);
  };
  whole.onkeydown = (event) => {
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    look(...root.corner.map((at, axis) => at + ARROWS[event.key][axis]));
  };
  // Another digit may have only paper where the last one had ink.
  look(...(root.shown === String(pixels) ? root.corner : firstInk(pixels)));
  root.shown = String(pixels);
}

// The corner of a piece that has the top of the first stroke in its second row.
function firstInk(pixels) {
  const isInk = (value) => value > 0, top = pixels.findIndex((row) => row.some(isInk));
  return [top - 1, pixels[top].findIndex(isInk) - SIDE / 2];
}
