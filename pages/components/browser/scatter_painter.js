// Paints an embedding on a canvas. Each class has a colour and a marker shape, so neither is needed alone.
const MARKER_PATHS = [ // Their number is coprime with the ten colours, so 110 classes are distinct.
  "M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0",
  "M-.9-.9h1.8v1.8h-1.8z",
  "M0-1.3L1.25.9H-1.25z",
  "M0-1.3L1.3 0L0 1.3L-1.3 0z",
  "M0 1.3L1.25-.9H-1.25z",
  "M-.4-1.25h.8v.85h.85v.8h-.85v.85h-.8v-.85h-.85v-.8h.85z",
  "M0-.55L.6-1.15L1.15-.6L.55 0L1.15.6L.6 1.15L0 .55L-.6 1.15L-1.15.6L-.55 0L-1.15-.6L-.6-1.15z",
  "M-1.2 0a1.2 1.2 0 1 0 2.4 0a1.2 1.2 0 1 0-2.4 0M-.6 0a.6.6 0 1 1 1.2 0a.6.6 0 1 1-1.2 0",
  "M-1.3-.5h2.6v1h-2.6z",
  "M-.5-1.3h1v2.6h-1z",
  "M1.3 0L-.9 1.25V-1.25z",
];
const MAX_LABELLED_CLASSES = 20;
const MIN_LABELLED_POINTS = 15; // The name of a smaller class would hide too many of its points.
const THUMBNAILS_PER_SIDE = 15;
const JITTER_FRACTION = 0.4; // Of the plot's height, for points that lie on one line.
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;
const DIMMED_ALPHA = 0.08;

/** @typedef {[number, number]} Point */
/** @typedef {{x: number, y: number, width: number, height: number}} Box */
/** @typedef {{url: string, column_count: number, row_count: number}} SpriteSheet */
/** @typedef {{classes: string[], labels: number[], sheet: SpriteSheet}} Sample */
/** @typedef {{position: number[], neighbours: number[]}} Query */
/**
 * @typedef {object} PlotState
 * @property {number[]} positions Each point's x and y, with y upwards.
 * @property {number} [extent] A fixed distance from the origin to the nearest edge. By default the points fill the plot.
 * @property {string[]} [axisTitles]
 * @property {Query | null} [query] A new image, which is joined to its neighbours.
 * @property {HTMLImageElement | null} [thumbnails] The decoded sprite sheet.
 * @property {number} [highlightedClass]
 * @property {number} [selectedIndex]
 * @property {number} [pixelRatio]
 */

/** @param {number} label */
export const getMarkerPath = (label) => MARKER_PATHS[label % MARKER_PATHS.length];

/**
 * Return a function from a class index to its colour in the theme of `element`.
 * @param {Element} element
 */
export function createPalette(element) {
  const colours = getComputedStyle(element).getPropertyValue("--st-chart-categorical-colors").split(",");
  return (/** @type {number} */ label) => colours[label % colours.length];
}

/**
 * Paint `sample` on `canvas`, and return each point's position in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {Sample} sample
 * @param {PlotState} state
 */
export function paintScatter(canvas, sample, state) {
  const { clientWidth: width, clientHeight: height } = canvas, { pixelRatio = devicePixelRatio, axisTitles, query, selectedIndex } = state;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d")), style = getComputedStyle(canvas);
  const fontSize = parseFloat(style.fontSize), margin = axisTitles ? 1.3 * fontSize : 0, background = style.getPropertyValue("--st-background-color");
  const box = { x: margin + 0.5, y: 0.5, width: width - margin - 1, height: height - margin - 1 };
  const { points, toPixels, isJittered } = layOutPoints(state, box, (state.thumbnails ? 1.1 : 0.5) * fontSize);
  const radius = Math.sqrt(box.width * box.height) / (points.length > 200 ? 135 : 75), getColour = createPalette(canvas);
  [canvas.width, canvas.height] = [width * pixelRatio, height * pixelRatio];
  context.scale(pixelRatio, pixelRatio);
  Object.assign(context, { textAlign: "center", textBaseline: "middle", lineJoin: "round", font: `${0.85 * fontSize}px ${style.fontFamily}`, fillStyle: style.color });
  context.strokeStyle = style.getPropertyValue("--st-border-color");
  context.strokeRect(box.x, box.y, box.width, box.height);
  if (axisTitles) paintAxisTitles(context, box, margin, axisTitles[0], isJittered ? "Jitter (PC 2 has no variance)" : axisTitles[1]);
  else if (isJittered) context.fillText("Jittered vertically", box.x + box.width / 2, box.y + box.height - fontSize);

  const markers = MARKER_PATHS.map((path) => new Path2D(path));
  for (const [index, label] of sample.labels.entries()) {
    context.globalAlpha = isClassVisible(state, label) ? 0.75 : DIMMED_ALPHA;
    context.fillStyle = getColour(label);
    context.setTransform(pixelRatio * radius, 0, 0, pixelRatio * radius, pixelRatio * points[index][0], pixelRatio * points[index][1]);
    context.fill(markers[label % markers.length]);
  }
  context.setTransform(pixelRatio, 0, 0, pixelRatio, 0, 0);
  Object.assign(context, { globalAlpha: 1, font: `700 ${1.1 * fontSize}px ${style.fontFamily}`, fillStyle: style.color, strokeStyle: background });
  const position = query ? toPixels(query.position[0], query.position[1]) : undefined;
  if (state.thumbnails) paintThumbnails(context, sample, state, points, Math.sqrt(box.width * box.height) / THUMBNAILS_PER_SIDE, getColour);
  else if (state.positions.some(Boolean)) paintClassNames(context, sample, state, points, box, 1.1 * fontSize, position);

  Object.assign(context, { strokeStyle: style.color, lineWidth: 1.25 });
  if (selectedIndex !== undefined) context.stroke(createCircle(points[selectedIndex], radius + 3));
  if (query && position) {
    for (const index of query.neighbours) {
      context.stroke(new Path2D(`M${position}L${points[index]}`));
      context.stroke(createCircle(points[index], radius + 2));
    }
    const star = createStar(position, 0.9 * fontSize);
    Object.assign(context, { strokeStyle: background, lineWidth: 4 });
    context.stroke(star);
    context.fill(star);
  }
  return points;
}

/**
 * @param {PlotState} state
 * @param {number} label
 */
const isClassVisible = ({ highlightedClass }, label) => highlightedClass === undefined || highlightedClass === label;

/**
 * Map the positions into `box`, with one scale for both axes. A position outside it is drawn at its edge.
 * @param {PlotState} state
 * @param {Box} box
 * @param {number} padding
 */
function layOutPoints({ positions, extent }, box, padding) {
  const coordinates = [0, 1].map((axis) => positions.filter((_, index) => index % 2 === axis));
  const [[minX, maxX], [minY, maxY]] = coordinates.map((values) => (extent ? [-extent, extent] : [Math.min(...values), Math.max(...values)]));
  const [halfWidth, halfHeight] = [box.width / 2 - padding, box.height / 2 - padding];
  const scale = Math.min((2 * halfWidth) / (maxX - minX || 1e-6), (2 * halfHeight) / (maxY - minY || 1e-6));
  const clamp = (/** @type {number} */ value, /** @type {number} */ limit) => Math.max(-limit, Math.min(value, limit));
  /** @type {(x: number, y: number) => Point} */
  const toPixels = (x, y) => [
    box.x + box.width / 2 + clamp(scale * (x - (minX + maxX) / 2), halfWidth),
    box.y + box.height / 2 - clamp(scale * (y - (minY + maxY) / 2), halfHeight),
  ];
  // The logits of two classes vary along one line, on which the points would hide each other.
  const isJittered = coordinates[0].some(Boolean) && !coordinates[1].some(Boolean);
  const getJitter = (/** @type {number} */ index) => ((((index * GOLDEN_RATIO) % 1) - 0.5) * JITTER_FRACTION * box.height) / scale;
  return { points: coordinates[0].map((x, index) => toPixels(x, isJittered ? getJitter(index) : coordinates[1][index])), toPixels, isJittered };
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Box} box
 * @param {number} margin
 * @param {string} xTitle
 * @param {string} yTitle
 */
function paintAxisTitles(context, box, margin, xTitle, yTitle) {
  context.fillText(xTitle, box.x + box.width / 2, box.y + box.height + 0.6 * margin);
  context.save();
  context.rotate(-Math.PI / 2);
  context.fillText(yTitle, -box.y - box.height / 2, 0.45 * margin);
  context.restore();
}

/**
 * Write each class's name at the median of its points, unless it would overlap another name.
 * @param {CanvasRenderingContext2D} context
 * @param {Sample} sample
 * @param {PlotState} state
 * @param {Point[]} points
 * @param {Box} box
 * @param {number} lineHeight
 * @param {Point} [starPosition] A name that the star would cover moves above or below it.
 */
function paintClassNames(context, { classes, labels }, state, points, box, lineHeight, starPosition) {
  /** @type {{x: number, y: number, width: number}[]} */
  const painted = [];
  context.lineWidth = 0.3 * lineHeight;
  for (const [label, name] of classes.entries()) {
    const isNamed = state.highlightedClass === undefined ? classes.length <= MAX_LABELLED_CLASSES : state.highlightedClass === label;
    const members = isNamed ? points.filter((_, index) => labels[index] === label) : [];
    if (members.length < MIN_LABELLED_POINTS) continue;
    const [medianX, medianY] = [0, 1].map((axis) => members.map((point) => point[axis]).sort((a, b) => a - b)[members.length >> 1]);
    const width = Math.min(context.measureText(name).width, box.width / 3);
    const x = Math.max(box.x + width / 2, Math.min(medianX, box.x + box.width - width / 2));
    const [starX, starY] = starPosition ?? [Infinity, Infinity], clearance = 1.3 * lineHeight;
    const isCovered = 2 * Math.abs(starX - x) < width + clearance && Math.abs(starY - medianY) < clearance;
    const y = isCovered ? starY + Math.sign(box.y + box.height / 2 - starY) * clearance : medianY;
    if (painted.some((other) => 2 * Math.abs(other.x - x) < other.width + width && Math.abs(other.y - y) < 0.8 * lineHeight)) continue;
    painted.push({ x, y, width });
    context.strokeText(name, x, y, width);
    context.fillText(name, x, y, width);
  }
}

/**
 * Paint as many thumbnails as fit without overlap, each framed in its class's colour.
 * @param {CanvasRenderingContext2D} context
 * @param {Sample} sample
 * @param {PlotState} state
 * @param {Point[]} points
 * @param {number} side
 * @param {(label: number) => string} getColour
 */
function paintThumbnails(context, { labels, sheet }, state, points, side, getColour) {
  const image = /** @type {HTMLImageElement} */ (state.thumbnails), spacing = side + 2;
  const [width, height] = [image.naturalWidth / sheet.column_count, image.naturalHeight / sheet.row_count];
  /** @type {Point[]} */
  const painted = [];
  context.lineWidth = 2;
  for (const [index, [x, y]] of points.entries()) {
    if (!isClassVisible(state, labels[index]) || painted.some((other) => Math.abs(other[0] - x) < spacing && Math.abs(other[1] - y) < spacing)) continue;
    painted.push([x, y]);
    const [column, row] = [index % sheet.column_count, Math.floor(index / sheet.column_count)];
    context.drawImage(image, column * width, row * height, width, height, x - side / 2, y - side / 2, side, side);
    context.strokeStyle = getColour(labels[index]);
    context.strokeRect(x - side / 2, y - side / 2, side, side);
  }
}

/** @type {(centre: Point, radius: number) => Path2D} */
function createCircle([x, y], radius) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}

/** @type {(centre: Point, radius: number) => Path2D} */
function createStar([x, y], radius) {
  const vertices = Array.from({ length: 10 }, (_, index) => {
    const [angle, distance] = [(index * Math.PI) / 5, index % 2 ? 0.42 * radius : radius];
    return [x + distance * Math.sin(angle), y - distance * Math.cos(angle)];
  });
  return new Path2D(`M${vertices.join("L")}z`);
}
