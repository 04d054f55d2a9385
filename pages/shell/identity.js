// The visitor's token lives in the browser's storage, so a copied address never carries it.
const NAME = "digit-lab-visitor";

function identify() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const token = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  try {
    if (!/^[0-9a-f]{32}$/.test(localStorage.getItem(NAME))) localStorage.setItem(NAME, token);
    return { token: localStorage.getItem(NAME), kept: true };
  } catch {
    return { token, kept: false }; // Storage is blocked, so it lasts as long as this page.
  }
}

// Community Cloud's own frame has the app's origin.
function isInCrossOriginFrame() {
  try {
    return top.location.origin !== location.origin;
  } catch {
    return true;
  }
}

// As a component's state it goes with every later message, and so reaches a new session too.
export default function ({ data, setStateValue }) {
  if (!data.known) setStateValue("visitor", (window.digitLabVisitor ??= { ...identify(), isFramed: isInCrossOriginFrame() }));
}
