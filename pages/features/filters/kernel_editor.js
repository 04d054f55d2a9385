// A square of text fields. The server reads the numbers, and says which are not numbers.
const PAUSE_MS = 250;

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".root");
  const side = Math.sqrt(data.texts.length);
  if (root.edition !== data.edition) {
    root.edition = data.edition;
    root.innerHTML = `<div class="cells" role="group" aria-label="Your kernel" style="--side:${side}"></div><p role="alert"></p>`;
    root.firstChild.append(...data.texts.map((value, index) => Object.assign(document.createElement("input"), {
      value,
      maxLength: data.longest,
      ariaLabel: `Row ${Math.floor(index / side) + 1}, column ${(index % side) + 1}`,
      autocomplete: "off",
      spellcheck: false,
    })));
  }

  const cells = [...root.querySelectorAll("input")];
  const strongest = Math.max(...data.weights.map(Math.abs)) || 1;
  cells.forEach((cell, index) => {
    const weight = data.weights[index];
    cell.style.setProperty("--tint", `var(--st-${weight < 0 ? "blue" : "orange"}-color) ${(45 * Math.abs(weight)) / strongest}%`);
    cell.ariaInvalid = Boolean(data.problems[index]);
  });
  const wrong = data.problems.findIndex(Boolean);
  root.lastChild.textContent = wrong < 0 ? "" : `${cells[wrong].ariaLabel}: ${data.problems[wrong]}`;

  function send() {
    clearTimeout(root.timer);
    setTriggerValue("typed", { edition: data.edition, texts: cells.map((cell) => cell.value) });
  }
  root.onchange = send;
  root.oninput = ({ target }) => {
    clearTimeout(root.timer);
    // "-" and "1/" are on their way to being numbers, so they wait for Enter.
    if (/\d$/.test(target.value)) root.timer = setTimeout(send, PAUSE_MS);
  };
  root.onclick = ({ target }) => {
    if (target !== root.clicked) (root.clicked = target).select?.(); // Typing then replaces it.
  };
  root.onkeydown = (event) => {
    const next = cells[cells.indexOf(event.target) + { ArrowUp: -side, ArrowDown: side }[event.key]];
    if (!next) return;
    event.preventDefault();
    next.focus();
    next.select();
  };
}
