// Building and updating elements. Strings only ever become text nodes.

export const byId = (id) => document.getElementById(id);

const isPresent = (value) => value !== null && value !== undefined && value !== false;
const present = (children) => children.flat(Infinity).filter((child) => isPresent(child) && child !== "");

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of present(children)) element.append(child);
  return element;
}

/** An attribute whose value is a function is a listener for the event of that name. */
export function html(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Make the container show `children`, keeping the elements that are there, so that focus, selection and scrolling
 * survive. Siblings are matched by `data-key`, or else by order. A kept element keeps its first listeners.
 */
export function update(container, ...children) {
  const focused = container.contains(document.activeElement) ? document.activeElement : null;
  reconcile(container, present(children).map((child) => (child instanceof Node ? child : new Text(child))));
  if (focused && focused !== document.activeElement) {
    const link = focused.getAttribute("href");
    const twin = [...container.querySelectorAll("a")].find((each) => each.getAttribute("href") === link);
    (focused.isConnected ? focused : twin)?.focus({ preventScroll: true });
  }
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function reconcile(parent, wanted) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const nodes = wanted.map((node) => {
    const kept = spare.get(identity(node))?.shift();
    if (kept && !kept.isEqualNode(node)) copyInto(kept, node);
    return kept ?? node;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function copyInto(kept, model) {
  if (kept instanceof Text) {
    kept.data = model.data;
    return;
  }
  for (const name of kept.getAttributeNames()) if (!model.hasAttribute(name)) kept.removeAttribute(name);
  for (const { name, value } of model.attributes) if (kept.getAttribute(name) !== value) kept.setAttribute(name, value);
  reconcile(kept, [...model.childNodes]);
}
