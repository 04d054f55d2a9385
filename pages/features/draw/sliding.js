// The row reader's window, sliding along a strip. The server sends what was read at each place.
const NAMES = { "": "a blank", "?": "other writing", ".": "a point", ",": "a comma", "-": "a minus", "/": "a slash" };
const SECONDS_FOR_A_PLACE = 0.14;
const REST = 10; // Places' worth of time at the end of the row, before it starts again.
const BAR = 9; // In the strip's pixels, like every length here.

export default function (root, { data }) {
  const { image, width, height, step, reach, places } = data;
  const state = (root.state ??= { playing: !matchMedia("(prefers-reduced-motion: reduce)").matches });
  if (state.image !== image) Object.assign(state, { image, position: state.playing ? 0 : places.length - 1 });
  const floor = height + 3 + BAR;

  const column = ({ label, chance }, index) => `
    <g class="place ${label === "?" ? "other" : label ? "" : "blank"}" transform="translate(${step * index} 0)">
      <rect x=".4" y="${floor - BAR * chance}" width="${step - 0.8}" height="${BAR * chance}"/>
      <text x="${step / 2}" y="${floor + 5}">${label || "·"}</text>
    </g>`;
  root.innerHTML = `
    <div class="scroller" tabindex="0" role="slider" aria-label="The window's place along the row"
         aria-valuemin="1" aria-valuemax="${places.length}">
      <svg viewBox="0 -1 ${width} ${floor + 11}" style="--columns:${width}">
        <rect x="${-4 * width}" width="${9 * width}" height="${height}"/>
        <image href="${image}" width="${width}" height="${height}" class="crisp"/>
        ${places.map(column).join("")}
        <g class="window">
          <path class="veil" d="M${-reach} 0H${-9 * width}v${height}H${-reach}zM${reach} 0H${9 * width}v${height}H${reach}z"/>
          <rect class="box" x="${-reach}" width="${2 * reach}" height="${height}"/>
          <path class="beam" d="M${-reach} ${height}H${reach}L${step / 2} ${height + 3}V${floor + 9}h${-step}V${height + 3}z"/>
        </g>
      </svg>
    </div>
    <div class="controls"><button></button><span class="here"></span><span>So far: <b></b></span></div>`;
  const [scroller, svg, play] = [".scroller", "svg", "button"].map((name) => root.querySelector(name));

  function show(position, playing) {
    Object.assign(state, { position, playing });
    const index = Math.min(position, places.length - 1);
    const { label, chance, text } = places[index];
    const here = `Here: ${NAMES[label] ?? label}, ${Math.round(100 * chance)}%`;
    root.querySelector(".window").style.translate = `${step * (index + 0.5)}px`;
    root.querySelectorAll(".place").forEach((place, n) => place.classList.toggle("ahead", playing && n > index));
    root.querySelector(".here").textContent = scroller.ariaValueText = here;
    root.querySelector("b").textContent = text;
    play.textContent = playing ? "Pause" : "Play";
    scroller.ariaValueNow = index + 1;
    return index;
  }

  function follow(position, playing) {
    const share = show(position, playing) / places.length;
    scroller.scrollLeft = share * scroller.scrollWidth - scroller.clientWidth / 2;
  }

  const within = (position) => Math.max(0, Math.min(places.length - 1, position));
  svg.onpointermove = svg.onpointerdown = ({ clientX, clientY }) => {
    const { x } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
    show(within(Math.floor(x / step)), false);
  };
  scroller.onkeydown = (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!move) return;
    event.preventDefault();
    follow(within(within(state.position) + move), false);
  };
  root.figure = {
    getAnimation: () => ({ frameCount: places.length, frameMs: 2000 * SECONDS_FOR_A_PLACE }),
    draw(copy, { frameIndex }) {
      const { position, playing } = state;
      show(frameIndex ?? position, frameIndex !== undefined);
      copy.innerHTML = root.innerHTML;
      show(position, playing);
    },
  };
  play.onclick = () => show(state.position, !state.playing);
  const advance = () => !root.isConnected ? clearInterval(state.timer) : state.playing && follow((state.position + 1) % (places.length + REST), true);
  clearInterval(state.timer);
  state.timer = setInterval(advance, 1000 * SECONDS_FOR_A_PLACE);
  follow(state.position, state.playing);
}
