// Markup made by the server. With `cells`, it is a grid to pick from, by pointer or arrow keys.
export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".root");
  if (root.markup !== data.markup) root.innerHTML = root.markup = data.markup;
  if (!data.cells) return;

  const [rows, columns] = data.cells;
  const within = (value, count) => Math.max(0, Math.min(count - 1, Math.floor(value)));
  // Keys can come faster than the server's answers, so the place is followed here too.
  let picked = data.picked;
  const pick = (row, column) => setTriggerValue("click", (picked = [within(row, rows), within(column, columns)]));
  root.tabIndex = 0;
  root.setAttribute("role", "application");
  root.ariaLabel = "Pick a cell with the arrow keys";
  root.onclick = ({ clientX, clientY, target }) => {
    if (!target.matches("image")) return;
    const box = target.getBoundingClientRect();
    pick(((clientY - box.top) / box.height) * rows, ((clientX - box.left) / box.width) * columns);
  };
  root.onkeydown = (event) => {
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!move) return;
    event.preventDefault();
    pick(picked[0] + move[0], picked[1] + move[1]);
  };
}
