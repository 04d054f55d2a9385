// The page's fixed parts. A control with a name sets the setting of that name.
const RATES = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100];
const STRENGTHS = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1];
const DATA_TITLES = { xor: "XOR", own: "Your own" };
export const ICONS = {
  restart: "M12 5V1L7 6l5 5V7a6 6 0 1 1-6 6H4a8 8 0 1 0 8-8z",
  play: "M8 5v14l11-7z",
  pause: "M6 5h4v14H6zm8 0h4v14h-4z",
  step: "M6 18l8.5-6L6 6zM16 6h2v12h-2z",
};

const button = (icon, title) =>
  `<button class="${icon}" aria-label="${title}" title="${title}"><svg viewBox="0 0 24 24"><path d="${ICONS[icon]}"/></svg></button>`;
const options = (pairs) => pairs.map(([value, title]) => `<option value="${value}">${title}</option>`).join("");
const select = (name, title, meaning, pairs) =>
  `<label title="${meaning}"><span>${title}</span><select name="${name}">${options(pairs)}</select></label>`;
const slider = (name, title, meaning, low, high, step) =>
  `<label title="${meaning}"><span>${title} <output data-for="${name}"></output></span>
     <input type="range" aria-label="${title}" name="${name}" min="${low}" max="${high}" step="${step}"></label>`;
const plain = (values) => values.map((value) => [value, value]);
const square = (name, alt, across, down) => `
  <div class="graph"><i class="down"><b></b><span>${down}</span><b></b></i>
    <div class="square"><div class="under"><canvas></canvas></div><canvas class="${name}" role="img" aria-label="${alt}"></canvas>${name === "plane" ? `<canvas class="points"></canvas>` : ""}</div>
    <i class="across"><b></b><span>${across}</span><b></b></i></div>`;

function thumbnail([name, points], edge) {
  const dot = ([x, y, target]) => `<path class="${target < 0 ? "blue" : "orange"}" opacity="${Math.abs(target) ** 0.7}" d="M${x} ${-y}h0"/>`;
  const picture = points.map(dot).join("") || `<path d="M-1 0h2M0 -1v2"/>`;
  const task = points.some((point) => Math.abs(point[2]) < 1) ? "Predict an amount: regression" : "Tell two classes apart";
  const title = DATA_TITLES[name] ?? name[0].toUpperCase() + name.slice(1);
  return `<button data-data="${name}" title="${task}"><svg viewBox="${-edge} ${-edge} ${2 * edge} ${2 * edge}">${picture}</svg>${title}</button>`;
}

export const markup = ({ data, edge, examples, most }) => `
<div class="playground">
  <div class="transport">
    ${button("restart", "Start again")}${button("play", "Play")}${button("step", "One epoch")}
    <label title="An epoch is one pass through the training points. Drag to go back.">
      <span>Epoch <output class="epoch"></output></span><input class="scrub" type="range" min="0" aria-label="Go back in time">
    </label>
  </div>

  <div class="settings">
    ${select("example", "Start from", "Setups that each show one thing.", [["", "Your own setup"], ...plain(Object.keys(examples))])}
    ${select("activation", "Activation", "The curve with which each hidden unit bends its sum.", [["tanh", "Tanh"], ["relu", "ReLU"], ["sigmoid", "Sigmoid"], ["none", "None"]])}
    ${select("rate", "Learning rate", "How far each step goes downhill.", plain(RATES))}
    <details><summary>More ▾</summary><div class="card">
      ${select("optimiser", "Optimiser", "How a gradient becomes a step.", [["sgd", "Plain descent"], ["momentum", "Momentum"], ["adam", "Adam"]])}
      ${select("batch", "Batch size", "How many points are averaged for one step.", [...plain([1, 5, 10, 20, 50]), ["all", "All"]])}
      ${select("penalty", "Regularisation", "A penalty on the weights. L1 drives weights to zero. L2 keeps them small.", [["none", "None"], ["l1", "L1"], ["l2", "L2"]])}
      ${select("strength", "Its strength", "How much the penalty counts beside the loss.", plain(STRENGTHS))}
      <button class="reseed">Other points and first weights</button>
    </div></details>
  </div>

  <section class="data"><h2>Data</h2>
    <div class="sets">${Object.entries(data).map((set) => thumbnail(set, edge)).join("")}</div>
    ${slider("noise", "Noise", "How far each point is moved at random.", 0, 1, 0.05)}
    ${slider("points", "Training points", "Validation uses 200 others, which the network never learns from.", 10, most.points, 10)}
  </section>

  <section class="model">
    <div class="network">
      <h2><button class="fewer-layers" aria-label="Remove a layer">−</button><span></span><button class="more-layers" aria-label="Add a layer">+</button></h2>
      <div class="diagram"><canvas class="links"></canvas><div class="columns"></div></div>
      <p class="hint">Links are weights: <b class="orange">positive</b> or <b class="blue">negative</b>. Click a unit to set them.</p>
    </div>
    <div class="neuron"><h2>The loss surface <small>purple is low; click to start there</small></h2>
      ${square("surface", "The loss surface, with the path that descent has taken", "", "")}
    </div>
    <div class="editor card"></div>
  </section>

  <section class="result"><h2 class="caption"></h2>
    ${square("plane", "The points, and the network's answer everywhere in the plane", "x₁", "x₂")}
    <p class="notice" role="status"></p>
  </section>

  <div class="brush"><span>Click adds</span>
    <button data-brush="o" class="orange" aria-label="Orange points"></button><button data-brush="b" class="blue" aria-label="Blue points"></button>
    <button class="undo" title="Undo the last change to your own points">Undo</button><button class="clear">Clear</button><label><input type="checkbox" class="held-out">Validation points</label>
  </div>

  <section class="losses"><p><span class="training"></span><span class="validation"></span></p>
    <div><canvas class="curves" role="img" aria-label="Training and validation loss by epoch"></canvas></div>
  </section>
</div>`;
