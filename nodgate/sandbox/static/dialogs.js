// The app's modals, and the question that a button may ask before it is pressed.

import { drawBlocks, drawText } from "./blocks.js";
import { $, h, whileBusy } from "./dom.js";

export function askToConfirm({ title, text, confirm, deny, style }) {
  const dialog = $("confirm");
  dialog.ariaLabel = title;
  dialog.returnValue = "";
  dialog.replaceChildren(
    h("header", {}, h("h2", {}, title)),
    h("div.content", {}, drawText(text)),
    h("footer", {},
      h("button.button", { onclick: () => dialog.close() }, deny),
      h(`button.button.${style}`, { onclick: () => dialog.close("yes") }, confirm)));
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}

// Resolves to the new text, or to null if they cancel.
export function askToEdit(text) {
  const dialog = $("confirm");
  const box = h("textarea", { "aria-label": "Your message" }, text);
  dialog.ariaLabel = "Edit message";
  dialog.returnValue = "";
  dialog.replaceChildren(
    h("header", {}, h("h2", {}, "Edit message")),
    h("div.content.input", {}, box),
    h("footer", {},
      h("button.button", { onclick: () => dialog.close() }, "Cancel"),
      h("button.button.primary", { onclick: () => dialog.close("yes") }, "Save")));
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes" ? box.value : null);
  });
}

function valueOf(field) {
  const control = field.querySelector("[id]");
  if (control.matches("select")) return control.selectedIndex > 0 ? control.value : "";
  if (control.matches("input, textarea")) return control.value;
  return [...control.querySelectorAll(":checked")].map((box) => box.value);
}

const fields = () => [...$("modal").querySelectorAll(".input")];

function showErrors(errors) {
  for (const field of fields()) {
    const error = Object.hasOwn(errors, field.dataset.label) ? errors[field.dataset.label] : "";
    field.querySelector(".error").textContent = error;
    field.querySelector("[id]").ariaInvalid = String(Boolean(error));
  }
}

let drawn = null;
// How far each open view is scrolled. An update leaves that, as does a view pushed on top.
const scrolled = new Map();

export function showModal(view, { press, submit, close }) {
  const dialog = $("modal");
  if (view?.hash === drawn?.hash && Boolean(view) === dialog.open) return;
  const kept = view?.id === drawn?.id ? fields() : [];
  if (drawn && dialog.open) scrolled.set(drawn.id, dialog.querySelector(".content").scrollTop);
  drawn = view;
  if (!view) {
    scrolled.clear();
    dialog.close();
    dialog.replaceChildren();
    return;
  }
  const send = view.submit && h("button.button.primary", {}, view.submit);
  const onsubmit = (event) => {
    event.preventDefault();
    const entered = Object.fromEntries(fields().map((f) => [f.dataset.block, valueOf(f)]));
    whileBusy(send, async () => showErrors((await submit(entered))?.errors ?? {}));
  };
  dialog.ariaLabel = view.title;
  dialog.oncancel = (event) => {
    event.preventDefault();
    close();
  };
  dialog.replaceChildren(h("form", { onsubmit },
    h("header", {}, h("h2", {}, view.title)),
    h("div.content", {}, drawBlocks(view.blocks, press)),
    h("footer", {},
      h("button.button", { type: "button", onclick: close }, view.close || "Close"),
      send)));
  // As in Slack, what was typed survives an update that keeps the input.
  for (const field of fields()) {
    const old = kept.find((each) => each.dataset.block === field.dataset.block);
    const [from, to] = [old, field].map((each) => each?.querySelector("input[id], textarea"));
    if (from && to) to.value = from.value;
  }
  if (!dialog.open) dialog.showModal();
  dialog.querySelector(".content").scrollTop = scrolled.get(view.id) ?? 0;
}
