// The reverse of core/visualization/diagram/packing.py. Each array comes back with its largest size.
export async function unpack({ tree, numbers }) {
  const letters = atob(numbers), bytes = new Uint8Array(letters.length).map((_, at) => letters.charCodeAt(at));
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  const whole = new Int16Array(await new Response(stream).arrayBuffer());

  function revive(node) {
    if (Array.isArray(node)) return node.map(revive);
    if (node === null || typeof node !== "object") return node;
    if (!("scale" in node)) return Object.fromEntries(Object.entries(node).map(([name, child]) => [name, revive(child)]));
    const array = new Float32Array(whole.subarray(node.start, node.start + node.count));
    let limit = 0;
    for (let i = 0; i < array.length; i++) limit = Math.max(limit, Math.abs((array[i] *= node.scale)));
    return Object.assign(array, { limit: limit || 1 });
  }
  return revive(tree);
}

export async function unpackDiagram(packed) {
  return { ...(await unpack(packed)), frozenFrame: packed.frozenFrame && (await unpack(packed.frozenFrame)) };
}

// The frames of a training run omit its frozen steps, which arrive once, with the diagram.
export async function unpackFrame(packed, diagram) {
  const frame = await unpack(packed), { frozenFrame } = await diagram, { firstStep } = frame;
  for (const key of firstStep ? ["steps", "weights"] : []) frame[key].splice(0, firstStep, ...frozenFrame[key].slice(0, firstStep));
  return frame;
}
