// Shows the server's HTML. Nodes that have not changed stay in the document, so only what is new
// animates. A click on an element with data-action and data-id is sent as the event "click".

/**
 * @param {import("./types.js").Root} root
 * @param {import("./types.js").Component<{markup: string}>} component
 */
export default function renderMarkup(root, { data, setTriggerValue }) {
  root.onclick = ({ target }) => {
    const { action, id } = /** @type {HTMLElement | null} */ (/** @type {Element} */ (target).closest("[data-action]"))?.dataset ?? {};
    if (action) setTriggerValue("click", { action, id });
  };
  if (root.markup === data.markup) return;
  root.markup = data.markup;
  updateChildren(root, Object.assign(document.createElement("template"), { innerHTML: data.markup }).content);
}

/**
 * @param {Node} parent
 * @param {Node} template
 */
function updateChildren(parent, template) {
  const current = indexChildren(parent), expected = indexChildren(template);
  for (const [key, node] of current) if (!expected.has(key)) node.remove();
  [...expected].forEach(([key, expectedNode], index) => {
    const node = current.get(key);
    if (node) updateNode(node, expectedNode);
    if (parent.childNodes[index] !== (node ?? expectedNode)) parent.insertBefore(node ?? expectedNode, parent.childNodes[index] ?? null);
  });
}

/**
 * Remove the line breaks between children, and return the rest by data-key or else by position.
 * @param {Node} parent
 */
function indexChildren(parent) {
  for (const node of [...parent.childNodes]) if (/^\s*\n\s*$/.test(node.nodeValue ?? "")) node.remove();
  const getKey = (/** @type {ChildNode} */ node) => (node instanceof HTMLElement ? node.dataset.key : undefined);
  return new Map([...parent.childNodes].map((node, index) => [getKey(node) ?? `${node.nodeName} ${index}`, node]));
}

/**
 * @param {Node} node
 * @param {Node} template
 */
function updateNode(node, template) {
  if (!(node instanceof Element && template instanceof Element)) {
    node.nodeValue = template.nodeValue;
    return;
  }
  for (const { name } of [...node.attributes]) if (!template.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of template.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  updateChildren(node, template);
}
