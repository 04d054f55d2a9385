// Orange is above zero and blue below it, as on every page. Zero sinks into the background.
const THEMES = {
  dark: {
    zero: [27, 29, 45],
    positive: [[122, 48, 42], [232, 106, 36], [255, 180, 84], [255, 246, 208]],
    negative: [[28, 48, 92], [36, 80, 150], [56, 122, 204], [110, 176, 244]],
  },
  light: {
    zero: [240, 241, 247],
    positive: [[252, 190, 120], [242, 124, 32], [200, 62, 0], [120, 24, 16]],
    negative: [[192, 215, 240], [130, 178, 226], [66, 134, 200], [24, 84, 156]],
  },
};
const SHADES = 64; // On each side of zero.

export function colours(root) {
  const style = getComputedStyle(root), named = (name) => style.getPropertyValue(`--st-${name}-color`);
  const lines = { above: named("orange"), below: named("blue") };
  const [red, green, blue] = style.color.match(/[\d.]+/g).map(Number);
  const theme = red + green + blue > 384 ? THEMES.dark : THEMES.light;
  const ramp = (stops) =>
    Array.from({ length: SHADES + 1 }, (_, shade) => {
      const along = (shade / SHADES) * (stops.length - 1);
      const stop = Math.min(Math.floor(along), stops.length - 2);
      return stops[stop].map((low, channel) => Math.round(low + (along - stop) * (stops[stop + 1][channel] - low)));
    });
  const above = ramp([theme.zero, ...theme.positive]), below = ramp([theme.zero, ...theme.negative]);
  // `share` runs from -1 to 1.
  const rgb = (share) => (share < 0 ? below : above)[Math.min(Math.round(Math.abs(share) * SHADES), SHADES)];
  return {
    rgb,
    weights: (shares) => (shares.length > 1 ? shares.map((share) => 127.5 * (1 + share)) : rgb(shares[0])),
    css: (share) => `rgb(${rgb(share)})`,
    line: (value) => (value < 0 ? lines.below : lines.above),
    plain: named("primary"),
    pointer: named("green"),
    edge: `rgba(${red},${green},${blue},0.16)`,
  };
}

// A small canvas with one pixel for each number. Painting on an old one is quicker than making one.
export function bitmap(height, width, colourAt, old) {
  const image = new ImageData(width, height);
  for (let cell = 0, at = 0; cell < height * width; cell++) {
    const [red, green, blue] = colourAt(cell);
    image.data[at++] = red, image.data[at++] = green, image.data[at++] = blue, image.data[at++] = 255;
  }
  const canvas = old ?? Object.assign(document.createElement("canvas"), { width, height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}
