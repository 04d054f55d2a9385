// Lays out a copy of a view in a hidden, slide-sized iframe with the light theme, so that the
// result depends on neither the window's size nor its theme.
import { FONT, HEIGHT, WIDTH, createSvgElement, serialiseSlide } from "./slide.js";

const MIN_CONTENT_WIDTH = 240, MAX_CONTENT_WIDTH = 2400, WIDTH_STEP_RATIO = 1.04;
const READABLE_SCALE = 1.25, MAX_SCALE = 2.5;
const BACKGROUND_URLS = /(?<=url\((?:&quot;|")?)data:image\/\w+;base64,[\w+/=]+/g;
const MARKUP = `<style></style><div class="slide"><div class="slide-title" dir="auto"></div>
  <div class="slide-body"><div class="slide-content"></div></div><div class="slide-caption"></div></div>`;
/** @typedef {import("./types.js").FigureSource} FigureSource */

/**
 * Call `use` with a function that returns the SVG of a slide with copies of `elements`.
 * That function takes the width in pixels at which canvases must be sharp, and an animation's frame.
 * @template Result
 * @param {import("./types.js").Figure} figure
 * @param {Element[]} elements
 * @param {Record<string, string>} colours
 * @param {(renderFrame: (pixelWidth: number, frameIndex?: number) => Promise<string>) => Promise<Result>} use
 */
export async function withStage(figure, elements, colours, use) {
  if (!elements.length) throw new Error("This figure has left the page. Open Save figure again.");
  const slideStyles = await (await fetch(new URL("slide.css", import.meta.url))).text();
  const iframe = Object.assign(document.createElement("iframe"), { srcdoc: "<!doctype html><body style='margin:0'>" });
  iframe.style.cssText = `position: fixed; top: 0; visibility: hidden; border: none; width: ${WIDTH}px; height: ${HEIGHT}px`;
  await new Promise((resolve) => document.body.append(Object.assign(iframe, { onload: resolve })));
  try {
    const stage = Object.assign(document.createElement("div"), { id: "stage", innerHTML: MARKUP });
    const [style, title, content, caption] = ["style", ".slide-title", ".slide-content", ".slide-caption"].map((selector) => /** @type {HTMLElement} */ (stage.querySelector(selector)));
    const copier = new Copier();
    content.append(...elements.flatMap((element) => copier.copyNode(element)));
    const variables = Object.entries({ ...colours, font: FONT }).map(([name, value]) => `--st-${name}: ${value} !important;`);
    const pageStyles = readStyles(document).replaceAll(":root", ":scope");
    style.textContent = `@scope (#stage) to ([id^="shadow-host-"] > *) { ${pageStyles} } ${copier.styles} #stage * { ${variables.join(" ")} } ${slideStyles}`;
    [title.textContent, caption.textContent] = [figure.title, figure.caption];
    iframe.contentDocument?.body.append(stage);
    await Promise.allSettled([...stage.querySelectorAll("img")].map((image) => image.decode()));
    const body = /** @type {HTMLElement} */ (content.parentElement);
    if (copier.drawings.size) stage.style.setProperty("--figure-height", `${body.clientHeight}px`);
    else selectContentWidth(content, body);

    let scale = 0; // The first frame sets it, so that an animation holds still.
    return await use(async (pixelWidth, frameIndex) => {
      content.style.scale = ""; // Components measure their elements' bounding boxes.
      const context = { pixelRatio: pixelWidth / WIDTH, frameIndex, caption: figure.caption };
      for (const [copy, source] of copier.drawings) await source.draw?.(copy, context);
      caption.textContent = context.caption;
      content.style.scale = String((scale ||= computeScale(content, body)));
      return serialiseStage(stage);
    });
  } finally {
    iframe.remove();
  }
}

/** Copies nodes. A shadow root becomes ordinary children, with its style sheets scoped to them. */
class Copier {
  styles = "";
  /** @type {Map<HTMLElement, FigureSource>} The empty copies that their components draw. */
  drawings = new Map();
  #hostCount = 0;

  /**
   * @param {Node & {figure?: FigureSource}} node
   * @returns {Node[]}
   */
  copyNode(node) {
    const copy = node.cloneNode(), { figure } = node;
    if (!(node instanceof Element && copy instanceof Element)) return [copy];
    if (node.matches("style, link, script")) return [];
    if (node.matches(".root")) copy.classList.add("is-figure");
    if (node instanceof HTMLCanvasElement && node.width && node.height) /** @type {HTMLCanvasElement} */ (copy).getContext("2d")?.drawImage(node, 0, 0);
    if (figure?.draw) {
      copy.className = "root is-figure is-drawn";
      copy.removeAttribute("style");
      this.drawings.set(/** @type {HTMLElement} */ (copy), figure);
      return [copy];
    }
    if (node.shadowRoot) {
      copy.id = `shadow-host-${this.#hostCount++}`;
      this.styles += `@scope (#${copy.id}) { ${readStyles(node.shadowRoot)} }`;
    }
    copy.append(...[...(node.shadowRoot ?? node).childNodes].flatMap((child) => this.copyNode(child)));
    return [copy];
  }
}

/** @param {Document | ShadowRoot} root */
const readStyles = (root) => [...root.styleSheets].map(readSheet).join("\n");

/**
 * Return the CSS of `sheet` and its imports, without web fonts. A sheet from another origin, such as an extension's, is unreadable.
 * @param {CSSStyleSheet | null} sheet
 * @returns {string}
 */
function readSheet(sheet) {
  if (!sheet || (sheet.href && !sheet.href.startsWith(location.origin))) return "";
  const rules = [...sheet.cssRules].filter((rule) => !(rule instanceof CSSFontFaceRule));
  return rules.map((rule) => (rule instanceof CSSImportRule ? readSheet(rule.styleSheet) : rule.cssText)).join("\n");
}

/** @type {(content: HTMLElement, body: HTMLElement) => number} */
const computeScale = (content, body) => Math.min(body.clientWidth / content.scrollWidth, body.clientHeight / content.offsetHeight, MAX_SCALE);

/**
 * Give `content` the width at which it fills most of `body`, among those with the most readable text.
 * @param {HTMLElement} content
 * @param {HTMLElement} body
 */
function selectContentWidth(content, body) {
  let best = { width: 0, score: 0 };
  for (let width = MIN_CONTENT_WIDTH; width < MAX_CONTENT_WIDTH; width = Math.round(width * WIDTH_STEP_RATIO)) {
    content.style.width = `${width}px`;
    if (content.scrollWidth > width + 4) continue; // It overflows.
    const scale = computeScale(content, body);
    const filledFraction = (scale ** 2 * width * content.offsetHeight) / (body.clientWidth * body.clientHeight);
    const score = Math.min(scale, READABLE_SCALE) * (1 + filledFraction);
    if (score > best.score) best = { width, score };
  }
  content.style.width = best.width ? `${best.width}px` : "min-content";
}

/**
 * Return the SVG that embeds `stage`. An image runs no script, so each canvas gets its pixels as fallback content.
 * @param {HTMLElement} stage
 */
function serialiseStage(stage) {
  const copy = /** @type {HTMLElement} */ (stage.cloneNode(true)), canvases = stage.querySelectorAll("canvas");
  copy.querySelectorAll("canvas").forEach((canvas, index) => {
    const { width, height, display } = getComputedStyle(canvases[index]);
    Object.assign(canvas.style, { width, height, display: display === "inline" ? "inline-block" : display });
    const image = Object.assign(new Image(), { src: canvases[index].toDataURL() });
    image.style.cssText = "display: block; width: 100%; height: 100%; border-radius: inherit";
    canvas.replaceChildren(image);
  });
  // WebKit would decode a large image asynchronously, and draw the slide without it.
  // A CSS background has no setting for that, so an invisible copy of it is decoded first.
  for (const src of new Set(copy.innerHTML.match(BACKGROUND_URLS))) {
    copy.prepend(Object.assign(new Image(), { src, className: "background-decoder" }));
  }
  for (const image of copy.querySelectorAll("img")) image.decoding = "sync";
  const container = createSvgElement("foreignObject", { width: WIDTH, height: HEIGHT });
  container.append(copy);
  return serialiseSlide(container);
}
