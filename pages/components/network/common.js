export const range = (count) => Array.from({ length: count }, (_, index) => index);
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
export const argmax = (numbers) => numbers.reduce((best, number, index) => (number > numbers[best] ? index : best), 0);
export const middle = ({ x, y, width, height }) => ({ x: x + width / 2, y: y + height / 2 });
export const percent = (share) => `${(100 * share).toFixed(share > 0.99 && share < 0.9995 ? 1 : 0)}%`;

export const remPixels = (owner = document) => parseFloat(getComputedStyle(owner.documentElement).fontSize);

// The window's height below a node's top, were the page not scrolled.
export const roomBelow = (node) => innerHeight - node.getBoundingClientRect().top - (node.closest("[data-testid=stMain]")?.scrollTop ?? 0);

// An embedded page sets the height of `root` in CSS. Elsewhere this is 0, and the view chooses it.
export const getFixedHeight = (root) => (getComputedStyle(root).getPropertyValue("--network-height") ? root.clientHeight : 0);

// Strings among the children stay text, whatever a class of pictures was named.
export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

export function place(node, box) {
  const sides = { left: box.x, top: box.y, width: box.width, height: box.height };
  for (const [side, pixels] of Object.entries(sides)) if (pixels !== undefined) node.style[side] = `${pixels}px`;
  return node;
}
