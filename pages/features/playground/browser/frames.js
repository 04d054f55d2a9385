// Unpacking the server's frames, and blending between two of them.
export const bytesOf = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
export const textOf = (numbers) => btoa(String.fromCharCode(...new Uint8Array(numbers.slice().buffer)));
const floatsOf = (text = "") => new Float32Array(bytesOf(text).buffer);

export async function unpack({ frames, pictures, ending, ...data }, setup, { sides, scoreLevels }) {
  const stream = new Blob([bytesOf(pictures)]).stream().pipeThrough(new DecompressionStream("deflate"));
  const levels = new Int8Array(await new Response(stream).arrayBuffer());
  const size = levels.length / frames.length;
  for (let i = size; i < levels.length; i++) levels[i] += levels[i - size]; // They came as changes.
  const scene = { ...data, setup, ...layOut(setup) };
  return frames.map((frame, n) => ({
    ...frame,
    scene,
    state: floatsOf(frame.state),
    surface: floatsOf(frame.surface),
    path: floatsOf(frame.path),
    scores: Float32Array.from(levels.subarray(n * size, n * size + sides.plane ** 2), (level) => frame.unit * Math.sinh(level / scoreLevels)),
    tiles: levels.subarray(n * size + sides.plane ** 2, (n + 1) * size),
  }));
}

// Where each unit's parameters lie in a state: a layer's weights row by row, and then its biases.
function layOut({ inputs, layers }) {
  const sizes = [inputs.length, ...layers, 1];
  let [start, tiles] = [0, 0];
  const units = sizes.map((count, layer) => {
    const fanIn = sizes[layer - 1] ?? 0;
    const own = Array.from({ length: count }, (_, index) => ({
      weights: Array.from({ length: fanIn }, (_, from) => start + index * fanIn + from),
      bias: start + count * fanIn + index,
      tile: layer ? tiles++ : null,
    }));
    if (layer) start += count * (fanIn + 1);
    return own;
  });
  return { units, parameters: start };
}

export function blend(from, to, share) {
  const mixed = new Float32Array(from);
  if (share && to.length === from.length) for (let i = 0; i < from.length; i++) mixed[i] += share * (to[i] - from[i]);
  return mixed;
}
