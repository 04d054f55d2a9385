// Turns a registered figure into an SVG slide or a GIF. See pages/components/figure_export.py.
import { FONT, encodePng, frameChart } from "./slide.js";
import { withStage } from "./slide_stage.js";

const GIF_WIDTH = 1920;
const LAST_FRAME_MS = 2000;
/** @typedef {import("./types.js").Figure} Figure */
/** @typedef {import("./types.js").FigureCatalogue & {client: import("./types.js").Client, isNeeded: () => boolean}} Options */

/**
 * Return the elements of `figure`, or none unless all of them are displayed.
 * @param {Figure} figure
 */
export function findElements({ selectors }) {
  const elements = selectors.flatMap((selector) => document.querySelector(selector) ?? []).filter((element) => element.checkVisibility());
  return elements.length === selectors.length ? elements : [];
}

/**
 * Return the `figure` property of each component in `element`, through shadow roots.
 * @param {Element & {figure?: import("./types.js").FigureSource}} element
 * @returns {import("./types.js").FigureSource[]}
 */
const findSources = (element) => (element.figure ? [element.figure] : [...(element.shadowRoot ?? element).children].flatMap(findSources));

/** @param {Figure} figure */
const findChart = (figure) => findElements(figure).flatMap(findSources).find((source) => source.createSvg);

/** @param {Figure} figure */
const findAnimation = (figure) => findElements(figure).flatMap(findSources).find((source) => source.getAnimation)?.getAnimation?.();

/** @param {Figure} figure */
export function listFormats(figure) {
  if (figure.isServerSvg || findChart(figure)) return ["png", "svg"];
  return (findAnimation(figure)?.frameCount ?? 0) > 1 ? ["png", "gif"] : ["png"];
}

/**
 * Return the slide as SVG. Unless `listFormats` has "svg", it embeds HTML, which only a browser can draw.
 * @param {Figure} figure
 * @param {Options} options
 * @returns {Promise<string>}
 */
export async function renderFigure(figure, { client, colours, isNeeded }) {
  if (figure.isServerSvg) return (await client.call("figure-svg", { id: figure.id, title: figure.title }, { isNeeded })).svg;
  const createSvg = findChart(figure)?.createSvg;
  if (createSvg) return frameChart(figure, colours, (size) => createSvg({ ...size, theme: { ...colours, font: FONT } }));
  return withStage(figure, findElements(figure), colours, (renderFrame) => renderFrame(2 * GIF_WIDTH));
}

/**
 * Draw each frame of the animation, and have the server encode them.
 * @param {Figure} figure
 * @param {Options} options
 * @param {(message: string) => void} onProgress
 */
export async function createGif(figure, { client, colours, maxFrameCount, isNeeded }, onProgress) {
  const { frameCount, frameMs } = findAnimation(figure) ?? { frameCount: 1, frameMs: LAST_FRAME_MS };
  const indices = selectFrameIndices(frameCount, maxFrameCount);
  /** @type {Blob[]} */
  const frames = [];
  await withStage(figure, findElements(figure), colours, async (renderFrame) => {
    for (const index of indices) {
      if (!isNeeded()) throw new Error("The dialog was closed.");
      onProgress(`Drawing frame ${frames.length + 1} of ${indices.length}…`);
      frames.push(await encodePng(await renderFrame(GIF_WIDTH, index), GIF_WIDTH));
    }
  });
  onProgress("Encoding the animation…");
  const manifest = frames.map(({ size }, index) => [String(index < frames.length - 1 ? Math.round(frameMs) : LAST_FRAME_MS), size]);
  const { url, headers } = await client.prepareRequest("api/uploads/animation");
  const response = await fetch(url, { method: "POST", headers, body: new Blob([`${JSON.stringify(manifest)}\n`, ...frames]) });
  if (!response.ok) throw new Error(await response.text());
  return response.blob();
}

/**
 * Return at most `maxCount` increasing indices, from the first frame to the last.
 * They start one by one, so that a step can be followed, and then accelerate.
 * @param {number} frameCount
 * @param {number} maxCount
 */
function selectFrameIndices(frameCount, maxCount) {
  const count = Math.min(frameCount, maxCount);
  return Array.from({ length: count }, (_, index) => index + Math.floor((frameCount - count) * (index / (count - 1 || 1)) ** 5));
}
