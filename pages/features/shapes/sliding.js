// The sliding window. The server sends each position's cells, so no formula is repeated here.
export default function ({ data, parentElement }) {
  const root = parentElement.querySelector(".root");
  const { rows, columns } = data;
  const [height, width] = [rows.windows.length, columns.windows.length];
  const unit = Math.max(rows.padded, columns.padded) / 16;
  const left = columns.padded + 4 * unit;
  const top = (rows.padded - height) / 2;
  const state = (root.state ??= { playing: !matchMedia("(prefers-reduced-motion: reduce)").matches });
  if (state.settings === JSON.stringify(data)) return () => clearInterval(state.timer);
  Object.assign(state, { settings: JSON.stringify(data), position: 0 });

  const rect = (x, y, w, h, look) => `<rect x="${x}" y="${y}" width="${w}" height="${h}" ${look}/>`;
  const grid = (x, y, w, h) => {
    const down = Array.from({ length: w + 1 }, (_, i) => `M${x + i} ${y}v${h}`);
    const across = Array.from({ length: h + 1 }, (_, i) => `M${x} ${y + i}h${w}`);
    return `<path class="lines" stroke-width=".06" d="${down.join("")}${across.join("")}"/>`;
  };
  const label = (x, y, words) => `<text class="strong" x="${x}" y="${y - 0.8 * unit}" style="--unit:${unit}px">${words}</text>`;
  const padded = rows.padded > rows.size || columns.padded > columns.size ? `, padded to ${rows.padded}×${columns.padded}` : "";
  // A narrow grid still needs room for its label.
  const margin = Math.max(0, 5.5 * unit - columns.padded / 2);
  const right = left + width / 2 + Math.max(width / 2, 3.2 * unit);
  root.innerHTML = `
    <svg role="img" aria-label="A kernel slides over the input and fills the output"
         viewBox="${-margin} ${-1.6 * unit} ${margin + right} ${rows.padded + 1.7 * unit}">
      <pattern id="unused" width="1" height="1" patternUnits="userSpaceOnUse">
        <path d="M.3 .3l.4 .4m0 -.4l-.4 .4" stroke="currentColor" stroke-width=".05"/>
      </pattern>
      <pattern id="padding" width="1" height="1" patternUnits="userSpaceOnUse">
        <circle cx=".5" cy=".5" r=".07" fill="currentColor" opacity=".45"/>
      </pattern>
      ${label(columns.padded / 2, 0, `Input ${rows.size}×${columns.size}${padded}`)}
      ${label(left + width / 2, top, `Output ${height}×${width}`)}
      ${rect(0, 0, columns.padded, rows.padded, 'class="padding"')}
      ${rect(0, 0, columns.padded, rows.padded, 'fill="url(#padding)"')}
      ${rect(columns.before, rows.before, columns.size, rows.size, 'class="input"')}
      ${rect(left, top, width, height, 'class="padding"')}
      ${rows.unused.map((r) => rect(columns.before, r + rows.before, columns.size, 1, 'fill="url(#unused)"')).join("")}
      ${columns.unused.map((c) => rect(c + columns.before, rows.before, 1, rows.size, 'fill="url(#unused)"')).join("")}
      <g></g>${grid(0, 0, columns.padded, rows.padded)}${grid(left, top, width, height)}
      <polygon class="beam"/>
    </svg>
    <div class="controls"><button></button><button>Back</button><button>Step</button><span></span></div>`;
  const svg = root.querySelector("svg");
  const [play, back, step] = root.querySelectorAll("button");

  function show(position, playing) {
    Object.assign(state, { position: (position + height * width) % (height * width), playing });
    const [row, column] = [Math.floor(state.position / width), state.position % width];
    const [active, done] = ['class="active"', 'class="done"'];
    const down = rows.windows[row].map((r) => r + rows.before);
    const across = columns.windows[column].map((c) => c + columns.before);
    const taps = down.flatMap((r) => across.map((c) => rect(c, r, 1, 1, active)));
    svg.querySelector("g").innerHTML = taps.join("") + rect(left, top, width, row, done)
      + rect(left, top + row, column, 1, done) + rect(left + column, top + row, 1, 1, active);
    const [from, to] = [across.at(-1) + 1, left + column];
    const corners = [from, down[0], to, top + row, to, top + row + 1, from, down.at(-1) + 1];
    svg.querySelector(".beam").setAttribute("points", corners.join(" "));
    play.textContent = playing ? "Pause" : "Play";
    root.querySelector("span").textContent = `Output row ${row + 1}, column ${column + 1}`;
  }

  function nearest(windows, cell) {
    const distances = windows.map((cells) => Math.abs((cells[0] + cells.at(-1) + 1) / 2 - cell));
    return distances.indexOf(Math.min(...distances));
  }

  svg.onpointermove = svg.onpointerdown = ({ clientX, clientY }) => {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
    if (x >= left && x < left + width && y >= top && y < top + height) {
      show(Math.floor(y - top) * width + Math.floor(x - left), false);
    } else if (x >= 0 && x < columns.padded && y >= 0 && y < rows.padded) {
      show(nearest(rows.windows, y - rows.before) * width + nearest(columns.windows, x - columns.before), false);
    }
  };
  root.figure = {
    getAnimation: () => ({ frameCount: height * width, frameMs: height * width > 36 ? 250 : 550 }),
    draw(copy, { frameIndex }) {
      const { position, playing } = state;
      show(frameIndex ?? position, playing);
      copy.innerHTML = root.innerHTML;
      show(position, playing);
    },
  };
  play.onclick = () => show(state.position, !state.playing);
  back.onclick = () => show(state.position - 1, false);
  step.onclick = () => show(state.position + 1, false);
  clearInterval(state.timer);
  state.timer = setInterval(() => state.playing && show(state.position + 1, true), height * width > 100 ? 120 : 550);
  show(0, state.playing);
  return () => clearInterval(state.timer);
}
