// streamlit-drawable-canvas paints the strokes. This fits it to the page, and works its controls.
const FITTED = `
  .dc-root, .dc-container, .canvas-container, canvas { width: 100% !important; height: auto !important; }
  .dc-container, .canvas-container { aspect-ratio: var(--shape); }
  .dc-canvas { outline: none; }
  .dc-toolbar, .dc-background-canvas { display: none !important; }
  .rehearsal { position: absolute; inset: 0; pointer-events: none; fill: none; stroke: #000; stroke-linecap: round; stroke-linejoin: round; }
`;

export class Paper {
  static find(name) {
    const host = document.querySelector(`.st-key-paper-${name} [data-testid=stBidiComponentIsolated]`);
    const canvas = host?.shadowRoot?.querySelector(".upper-canvas");
    return canvas && (canvas.paper ??= new Paper(canvas));
  }

  constructor(canvas) {
    this.canvas = canvas;
    this.shadow = canvas.getRootNode();
    this.frame = this.shadow.host.closest("[class*=st-key-paper-]");
    this.shadow.append(Object.assign(document.createElement("style"), { textContent: FITTED }));
    this.shadow.host.dataset.followed = "";
    Object.assign(canvas, { role: "img", ariaLabel: "A canvas to write on. Photo takes an image instead." });
  }

  // For the page's style, which invites a first stroke, and turns the ink white in the dark theme.
  mark(isBlank) {
    this.frame.toggleAttribute("data-blank", isBlank);
    this.frame.toggleAttribute("data-dark", getComputedStyle(this.frame).colorScheme === "dark");
  }

  // In the canvas's own pixels, whatever size it is shown at.
  pointOf({ clientX, clientY }) {
    const { left, top, width } = this.canvas.getBoundingClientRect(), scale = this.canvas.width / width;
    return [(clientX - left) * scale, (clientY - top) * scale];
  }

  undo() {
    this.shadow.querySelector("[aria-label=Undo]").click();
  }

  clear() {
    this.shadow.querySelector("[aria-label^=Reset]").click();
  }

  // Drawn as a mouse would, so that the canvas can undo these strokes too.
  async redraw(strokes) {
    const { left, top, width } = this.canvas.getBoundingClientRect(), scale = width / this.canvas.width;
    const send = (type, [x, y]) =>
      this.canvas.dispatchEvent(new MouseEvent(type, { clientX: left + x * scale, clientY: top + y * scale, bubbles: true, composed: true }));
    for (const points of strokes) {
      send("mousedown", points[0]);
      points.forEach((point) => send("mousemove", point));
      send("mouseup", points.at(-1));
      await null; // The canvas notes each stroke in a microtask.
    }
  }
}
