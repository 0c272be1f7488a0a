// Builds elements. Strings only ever become text nodes, so nobody's text can become markup.

export const $ = (id) => document.getElementById(id);

export function h(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value || value === 0) element.setAttribute(key, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

const signatures = new WeakMap();

// Redraws only the items that changed, so that focus and selected text survive an update.
export function sync(parent, items, draw, context = "") {
  const old = new Map([...parent.children].map((node) => [signatures.get(node), node]));
  const nodes = items.map((item) => {
    const signature = JSON.stringify([item, context]);
    const node = old.get(signature) ?? draw(item);
    old.delete(signature);
    signatures.set(node, signature);
    return node;
  });
  for (const node of [...parent.children]) if (!nodes.includes(node)) node.remove();
  nodes.forEach((node, index) => {
    if (parent.children[index] !== node) parent.insertBefore(node, parent.children[index] ?? null);
  });
}

let toastTimer;

export function toast(text) {
  const element = $("toast");
  element.textContent = text;
  // Shown anew, so that it lies above a dialog that opened since.
  element.togglePopover(false);
  element.togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.togglePopover(false), 4000);
}

export async function whileBusy(button, work) {
  if (button.ariaBusy === "true") return;
  button.ariaBusy = "true";
  try {
    await work();
  } finally {
    button.ariaBusy = null;
  }
}

export function avatar(person) {
  if (person.isApp) return h("img.avatar", { src: "/static/icon.svg", alt: "" });
  const initials = person.name.split(/\s+/).slice(0, 2).map((word) => [...word][0]).join("");
  const element = h("span.avatar", { "aria-hidden": "true", "data-initials": initials });
  // Steps of the golden angle keep neighbours' colours far apart.
  if (person.seat === null) element.classList.add("other-app");
  else element.style.setProperty("--hue", (300 + person.seat * 137.5) % 360);
  return element;
}

export const badge = (count) =>
  count > 0 && h("span.badge", { "aria-hidden": "true" }, String(count));
