// The 16:9 slide that every figure is saved on, and its conversion to pixels.
export const WIDTH = 1024, HEIGHT = 576, MARGIN = 24;
export const FONT = "Arial, Helvetica, sans-serif"; // An SVG image cannot load the page's font.
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const INVALID_XML_CHARACTERS = /[^\t\n\r\x20-\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]/gu;

/** @param {string} markup */
const sanitiseXml = (markup) => markup.replace(INVALID_XML_CHARACTERS, "");

/**
 * Return the SVG of a white slide that contains `nodes`.
 * @param {Node[]} nodes
 */
export function serialiseSlide(...nodes) {
  const svg = createSvgElement("svg", { width: WIDTH, height: HEIGHT, viewBox: `0 0 ${WIDTH} ${HEIGHT}` });
  svg.append(createSvgElement("rect", { width: WIDTH, height: HEIGHT, fill: "#FFFFFF" }), ...nodes);
  return sanitiseXml(new XMLSerializer().serializeToString(svg));
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
export function createSvgElement(tag, attributes) {
  const element = document.createElementNS(SVG_NAMESPACE, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

/**
 * Return the SVG of a slide with the title, the caption, and between them the chart from `createSvg`.
 * @param {import("./types.js").Figure} figure
 * @param {Record<string, string>} colours
 * @param {(size: {width: number, height: number}) => Promise<string>} createSvg
 */
export async function frameChart({ title, caption }, colours, createSvg) {
  const top = title ? 56 : 12, bottom = caption ? 40 : 10, width = WIDTH - 2 * MARGIN;
  const markup = sanitiseXml(await createSvg({ width, height: HEIGHT - top - bottom }));
  const chart = createSvgElement("g", { transform: `translate(${MARGIN} ${top})`, "image-rendering": "pixelated" });
  chart.append(...new DOMParser().parseFromString(markup, "image/svg+xml").documentElement.childNodes);
  const context = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));

  /** @type {(text: string, y: number, fontSize: number, weight: string) => Element} */
  const createLine = (text, y, fontSize, weight) => {
    context.font = `${weight} ${fontSize}px ${FONT}`;
    const font = { "font-family": FONT, "font-weight": weight, "font-size": fontSize * Math.min(width / context.measureText(text).width, 1) };
    const line = createSvgElement("text", { x: WIDTH / 2, y, "text-anchor": "middle", fill: colours["text-color"], ...font });
    return Object.assign(line, { textContent: text });
  };
  return serialiseSlide(createLine(title, 42, 26, "bold"), chart, createLine(caption, HEIGHT - 16, 16, "normal"));
}

/**
 * Draw `svg` over the whole of `canvas`.
 * @param {string} svg
 * @param {HTMLCanvasElement} canvas
 */
export async function paintSvg(svg, canvas) {
  // With a blob URL, embedded HTML would taint the canvas.
  const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
  await image.decode();
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
}

/**
 * @param {string} svg
 * @param {number} width In pixels.
 * @returns {Promise<Blob>}
 */
export async function encodePng(svg, width) {
  const canvas = Object.assign(document.createElement("canvas"), { width, height: (width * HEIGHT) / WIDTH });
  await paintSvg(svg, canvas);
  return new Promise((resolve, reject) => canvas.toBlob((blob) => (blob ? resolve(blob) : reject(new Error("The browser has too little memory for this image.")))));
}
