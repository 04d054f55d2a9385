// One Plotly chart, updated in place so that it neither blinks nor loses its zoom.
import { loadPlotly } from "./browser/plotly_loader.js";

const PRELOAD_DELAY_MS = 500;
const SLIDE_REM = 19, SLIDE_EM = 18; // In the pixels of browser/slide.js.

const isOutgrown = ({ clientWidth, clientHeight, _fullLayout: drawn }) =>
  drawn && Math.hypot(drawn.width - clientWidth, drawn.height - clientHeight) > 1;

// Plotly's first chart takes several times as long as any other.
async function preload(client) {
  await client.sleep(PRELOAD_DELAY_MS);
  if (window.Plotly) return;
  const Plotly = await loadPlotly(), root = document.createElement("div");
  await Plotly.newPlot(root, [{ y: [1, 2], name: "a" }], { showlegend: true, yaxis: { type: "log" } });
  Plotly.purge(root);
}

// `theme` returns the value of an --st-* variable. `em` is the font size, and `rem` scales the lines.
function buildPlot(data, theme, rem, em) {
  const colours = theme("chart-categorical-colors").split(",");
  // A trace's colour is its number in the theme's palette, or a name such as "primary".
  const paint = (colour) => (typeof colour === "string" ? theme(`${colour}-color`) : colours[colour % colours.length]);
  const traces = data.traces.map(({ colour = 0, ...trace }) => ({
    ...trace,
    // See-through, so that the text on a heat map's cells stays readable in both themes.
    colorscale: [[0, `${paint(colour)}0d`], [1, `${paint(colour)}a0`]],
    textfont: { color: theme("text-color"), size: em },
    line: { color: paint(colour), ...trace.line, width: ((trace.line?.width ?? 2.5) * rem) / 16 },
    marker: { color: paint(colour), ...trace.marker },
  }));
  // Measuring the labels would double the time to draw, so that is only for names, which can be long.
  const lines = { gridcolor: theme("border-color"), zerolinecolor: theme("border-color"), ticklabeloverflow: "allow" };
  const axis = (own) => ({ ...lines, exponentformat: "e", automargin: Boolean(own?.ticktext), ...own });
  const layout = {
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: theme("font"), color: theme("text-color"), size: em },
    margin: { l: (data.layout.yaxis.ticktext ? 1 : 5.2) * em, r: em, t: (data.layout.showlegend ? 2.6 : 0.7) * em, b: 3.2 * em },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
    ...data.layout,
    xaxis: axis(data.layout.xaxis),
    yaxis: axis(data.layout.yaxis),
    yaxis2: axis(data.layout.yaxis2),
  };
  return { traces, layout };
}

// The chart for Save figure, with the zoom and the hidden traces that are on the screen.
async function createSvg(root, data, { width, height, theme }) {
  const Plotly = await loadPlotly();
  const { traces, layout } = buildPlot(structuredClone(data), (name) => theme[name], SLIDE_REM, SLIDE_EM);
  const rowSize = (0.62 * height) / (layout.yaxis.ticktext?.length || 1);
  for (const [name, length] of [["xaxis", width], ["yaxis", height]]) {
    const { autorange, range } = root.layout?.[name] ?? {}, axis = layout[name];
    if (autorange === false) Object.assign(axis, { autorange, range: [...range] });
    axis.automargin = true;
    axis.title.standoff = SLIDE_EM / 2;
    axis.tickfont = { size: Math.min(SLIDE_EM, (0.72 * length) / (axis.ticktext?.length || 1)) };
  }
  traces.forEach((trace, index) => {
    trace.visible = root.data?.[index]?.visible;
    trace.textfont.size = Math.min(SLIDE_EM, rowSize);
  });
  const url = await Plotly.toImage({ data: traces, layout }, { format: "svg", width, height });
  return decodeURIComponent(url.slice(url.indexOf(",") + 1));
}

export default function renderChart(root, { data, setTriggerValue, client }) {
  if (!data) return preload(client);
  const style = getComputedStyle(root);
  const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
  const getThemeValue = (name) => style.getPropertyValue(`--st-${name}`).trim();
  const { traces, layout } = buildPlot(data, getThemeValue, rem, (data.layout.meta?.textRems ?? 0.9) * rem);
  // The font size is in pixels, and an embedded page's rem changes with its frame.
  root.updateFontSize = () => rem === parseFloat(getComputedStyle(document.documentElement).fontSize) || renderChart(root, { data, setTriggerValue, client });
  root.setAttribute("role", "img");
  root.ariaLabel = data.alt;
  root.figure = { createSvg: (options) => createSvg(root, data, options) };

  if (!window.Plotly) root.innerHTML = `<small class="waiting">Loading the chart…</small>`;
  // A rerun repeats a live chart's data, and a redraw would block the page for nothing.
  const signature = JSON.stringify([traces, layout, data.clickable]), renderId = (root.renderId = (root.renderId ?? 0) + 1);
  root.handleClick = ({ points }) => setTriggerValue("click", [points[0].y, points[0].x]);
  loadPlotly().then(async (Plotly) => {
    if (!root.isConnected) return; // The visitor may move on during either wait.
    if (renderId !== root.renderId || signature === root.signature) return;
    root.signature = signature;
    root.querySelector(".waiting")?.remove();
    await (root.drawn = Plotly.react(root, traces, layout, { displayModeBar: false, showTips: false }));
    if (!root.on) return;
    root.removeAllListeners("plotly_click");
    if (data.clickable) root.on("plotly_click", (event) => root.handleClick(event));
    if (!root.watcher) {
      root.watcher = new ResizeObserver(() => {
        if (root.isConnected) root.updateFontSize();
        if (root.isConnected) return root.offsetWidth && isOutgrown(root) && Plotly.Plots.resize(root);
        root.watcher.disconnect();
        root.drawn.then(() => Plotly.purge(root)); // Plotly throws if it is purged in the middle of drawing.
      });
      root.watcher.observe(root);
    }
  });
}
