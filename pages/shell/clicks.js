// Sends what was typed before the click that follows it. A double click acts on one button only.
const DRAFTS_KEY = "digit-lab-drafts"; // In localStorage. See components/text_drafts.py.
const page = (window.digitLabClicks ??= listen());

function listen() {
  const page = { typedIn: null, blocked: null, clicked: null, draftKeys: null };
  const capture = (type, listener) => addEventListener(type, listener, true);
  const swallow = (event) => (event.preventDefault(), event.stopImmediatePropagation());

  const isOffline = (element) => getComputedStyle(element).getPropertyValue("--offline"); // style.css says which are.
  for (const type of ["mousedown", "click", "beforeinput"]) capture(type, (event) => isOffline(event.target) && swallow(event));
  capture("input", (event) => (page.typedIn = event.composedPath()[0]));
  capture("input", ({ target }) => {
    const key = page.draftKeys?.find((key) => target.closest(`.st-key-${key}`));
    if (key) updateDrafts((drafts) => (drafts[key] = target.value));
  });
  // Escape unmounts a popover without a blur event, and a text field commits only on blur.
  capture("keydown", ({ key, target, isComposing }) => {
    if (key === "Escape" && !isComposing && target.closest(".stTextInput, .stTextArea")) target.blur();
  });
  capture("pointerdown", ({ target }) => {
    const field = page.typedIn;
    page.blocked = null;
    if (!field?.matches(":focus") || !target.closest("button, a")) return;
    if (target.closest(".stElementContainer") === field.closest(".stElementContainer")) return;
    const options = [...document.querySelectorAll("[role=option]")];
    options.find((option) => option.textContent === field.value)?.click();
    field.blur(); // Safari leaves the focus where it was, and the text unsent.
    page.blocked = field.validity?.rangeOverflow || field.validity?.rangeUnderflow;
  });

  capture("click", (event) => {
    if (event.isTrusted && isStray(event)) return swallow(event); // Undo clicks a button of the canvas's.
    // The field has just turned red. Acting on its old number would be a surprise.
    if (page.blocked) return (page.blocked = null), swallow(event);
  });
  return page;
}

// The second half of a double click, on whatever the first put in its place: Resume after Pause,
// or the next example after the one removed. A button marked data-repeats may be drawn afresh.
function isStray(event) {
  const button = event.composedPath().find((node) => node.matches?.("button, a"));
  const first = page.clicked;
  page.clicked = { button, words: button?.textContent };
  if (event.detail !== 2 || !button || !first || "repeats" in button.dataset) return false;
  return button !== first.button || button.textContent !== first.words;
}

// Apply `update` to the stored drafts, and return them. With storage blocked there are none.
function updateDrafts(update) {
  try {
    const drafts = JSON.parse(localStorage.getItem(DRAFTS_KEY)) ?? {};
    update(drafts);
    localStorage.setItem(DRAFTS_KEY, JSON.stringify(drafts));
    return drafts;
  } catch {
    return {};
  }
}

export default function ({ data, setTriggerValue }) {
  const drafts = updateDrafts((drafts) => {
    for (const [key, texts] of Object.entries(data.acknowledgedTexts)) if (texts.includes(drafts[key])) delete drafts[key];
  });
  const isFirstRender = !page.draftKeys;
  if (isFirstRender && Object.keys(drafts).length) setTriggerValue("drafts", drafts);
  page.draftKeys = Object.keys(data.acknowledgedTexts);
}
