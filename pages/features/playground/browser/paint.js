// Colours, and the few things that every view draws in the same way.
const rgb = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

export function readTheme(root) {
  const style = getComputedStyle(root);
  const names = ["text", "background", "secondary-background", "border", "primary", "blue", "orange", "green"];
  const probe = document.createElement("canvas").getContext("2d"); // It respells any colour as #rrggbb.
  const colours = names.map((name) => ((probe.fillStyle = style.getPropertyValue(`--st-${name}-color`)), probe.fillStyle));
  const [text, background, paper, border, primary, blue, orange, green] = colours;
  const rem = parseFloat(getComputedStyle(root.ownerDocument.documentElement).fontSize);
  const font = `${0.8 * rem}px ${style.fontFamily}`;
  return { key: `${colours}${font}`, text, background, paper, border, primary, blue, orange, green, rem, font, signed: ramp(blue, paper, orange) };
}

// 255 opaque pixels that run from one colour through another to a third.
export function ramp(low, middle, high) {
  const bytes = Array.from({ length: 255 }, (_, level) => {
    const [end, share] = [rgb(level < 127 ? low : high), Math.abs(level - 127) / 127];
    return [...rgb(middle).map((value, channel) => value + share * (end[channel] - value)), 255];
  });
  return new Uint32Array(new Uint8ClampedArray(bytes.flat()).buffer);
}

// One pixel for each value of a square. `level` brings a value to −127…127.
export function fill(canvas, values, colours, level = (value) => value) {
  const side = Math.sqrt(values.length);
  if (canvas.width !== side) canvas.width = canvas.height = side;
  const image = new ImageData(side, side);
  const pixels = new Uint32Array(image.data.buffer);
  for (let i = 0; i < values.length; i++) pixels[i] = colours[Math.round(level(values[i])) + 127];
  canvas.getContext("2d").putImageData(image, 0, 0);
}

// An empty canvas as sharp as the screen, measured in CSS pixels.
export function blank(canvas, theme) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const { pixelRatio = devicePixelRatio } = theme;
  const [across, down] = [width, height].map((length) => Math.round(length * pixelRatio));
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const pen = canvas.getContext("2d");
  pen.setTransform(pixelRatio, 0, 0, pixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  pen.setLineDash([]);
  Object.assign(pen, { font: theme.font, lineJoin: "round", lineCap: "round", textAlign: "center", textBaseline: "middle", globalAlpha: 1 });
  return { pen, width, height };
}

// Marching squares: the line along which a square of values crosses a level.
export function contour(values, level, size, path = new Path2D()) {
  const side = Math.sqrt(values.length);
  const cell = size / (side - 1);
  for (let row = 0; row < side - 1; row++) {
    for (let column = 0; column < side - 1; column++) {
      const at = row * side + column;
      const above = values[at] > level;
      if (values[at + 1] > level === above && values[at + side] > level === above && values[at + side + 1] > level === above) continue;
      const corners = [[0, 0], [1, 0], [1, 1], [0, 1]].map(([x, y]) => [column + x, row + y, values[at + y * side + x] - level]);
      let crossings = 0;
      corners.forEach(([x, y, here], n) => {
        const [nextX, nextY, there] = corners[(n + 1) % 4];
        if (here > 0 === there > 0) return;
        const share = here / (here - there);
        path[crossings++ % 2 ? "lineTo" : "moveTo"]((x + share * (nextX - x)) * cell, (y + share * (nextY - y)) * cell);
      });
    }
  }
  return path;
}

export function stroke(pen, path, colour, width, opacity = 1) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, globalAlpha: opacity });
  pen.stroke(path);
  pen.globalAlpha = 1;
}

export function line(points) {
  const path = new Path2D();
  for (const [x, y] of points) path.lineTo(x, y);
  return path;
}

export function disc(x, y, radius, path = new Path2D()) {
  path.moveTo(x + radius, y);
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}

// Words with a rim of the page's colour, to be read on top of anything.
export function label(pen, theme, words, x, y) {
  Object.assign(pen, { strokeStyle: theme.background, lineWidth: 5, fillStyle: theme.text });
  pen.strokeText(words, x, y);
  pen.fillText(words, x, y);
}

export const number = (value, digits = 2) => value.toFixed(Math.abs(value) < 100 ? digits : 0).replace(/^-(?=[0.]*$)/, "").replace("-", "−");

// Writing even the same text would make the browser lay the page out again.
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Where the pointer is in an element, from 0 to 1 both ways.
export function within(element, { clientX, clientY }) {
  const box = element.getBoundingClientRect();
  return [(clientX - box.left) / box.width, (clientY - box.top) / box.height].map((share) => Math.max(0, Math.min(share, 0.999)));
}
