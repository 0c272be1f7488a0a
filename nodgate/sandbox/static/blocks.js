// Draws blocks and messages. `press(button)` is called when one of their buttons is pressed.

import { dateText, day, time } from "./dates.js";
import { avatar, badge, h, whileBusy } from "./dom.js";

const STYLE_TAGS = { bold: "strong", italic: "em", strike: "s", code: "code" };

export const isSafeLink = (url) => /^(https?:\/\/|mailto:)/i.test(url);

function spanContent(span) {
  switch (span.kind) {
    case "link":
      return isSafeLink(span.target)
        ? h("a", { href: span.target, target: "_blank", rel: "noopener noreferrer" }, span.text)
        : span.text;
    case "channel":
      return h("a.mention", { href: `/archives/${encodeURIComponent(span.target)}` }, span.text);
    case "user":
    case "usergroup":
    case "broadcast":
      return h("span.mention", {}, span.text);
    case "date":
      return h("time", { title: span.text }, dateText(span));
    default:
      return span.text;
  }
}

const drawSpan = (span) =>
  span.styles.reduce((inner, style) => h(STYLE_TAGS[style], {}, inner), spanContent(span));

export const drawText = (paragraphs) =>
  paragraphs.map(({ kind, spans, marker, indent }) => {
    const content = spans.map(drawSpan);
    if (kind !== "item") return h({ code: "pre", quote: "blockquote" }[kind] ?? "p", {}, content);
    const item = h("div.item", {}, h("span", {}, marker), h("p", {}, content));
    item.style.setProperty("--indent", indent);
    return item;
  });

function drawButton(button, press) {
  const onclick = ({ currentTarget }) => whileBusy(currentTarget, () => press(button));
  return h(`button.button.${button.style ?? ""}`, { type: "button", onclick }, button.label);
}

function drawControl(id, input) {
  const named = { id, "aria-describedby": `${id}-error` };
  const type = { datepicker: "date", timepicker: "time" }[input.type];
  if (type) return h("input", { ...named, type, value: input.text });
  if (input.type === "plain_text_input") {
    const control = h(input.multiline ? "textarea" : "input", {
      ...named,
      placeholder: input.placeholder,
      autocomplete: "off",
    });
    control.value = input.text;
    return control;
  }
  const chosen = (option) => input.chosen.includes(option.value);
  if (input.type === "static_select") {
    const label = (option) => option.text.flatMap((p) => p.spans).map((span) => span.text);
    return h("select", named,
      h("option", {}, input.placeholder || "Choose one"),
      input.options.map((o) => h("option", { value: o.value, selected: chosen(o) }, label(o))));
  }
  return h("div", { ...named, role: "group", "aria-label": input.label },
    input.options.map((option) =>
      h("label.check", {},
        h("input", { type: "checkbox", value: option.value, checked: chosen(option) }),
        h("div", {}, drawText(option.text), h("div.hint", {}, drawText(option.description))))));
}

function drawInput(block, index) {
  const { input } = block;
  const id = `input-${index}`;
  return h("div.input", { "data-block": block.id, "data-label": input.label },
    h("div", {},
      h("label", { for: id }, input.label),
      input.optional && h("span.hint", {}, " (optional)")),
    drawControl(id, input),
    input.hint && h("div.hint", {}, input.hint),
    h("div.error", { id: `${id}-error`, role: "alert" }));
}

function drawFile({ text, file }) {
  return h("div.file", {},
    h("div.file-name", {}, drawText(text), file && h("span.hint", {}, file.size)),
    file?.start && h("pre", {}, file.start),
    file?.image && h("img", { src: file.image, alt: "" }));
}

function drawTable(cells, columns) {
  const rows = [];
  for (let at = 0; at < cells.length; at += columns) rows.push(cells.slice(at, at + columns));
  return h("div.table", {},
    h("table", {}, rows.map((row) => h("tr", {}, row.map((cell) => h("td", {}, cell))))));
}

// Every kind of chart is drawn as bars, a group for each label.
function drawChart({ text, chart }) {
  const most = Math.max(...chart.flatMap(([, points]) => points.map(([, value]) => value)), 0);
  const labels = chart[0][1].map(([label]) => label);
  const mark = (series, attributes, share) => {
    const element = h("i", attributes);
    element.style.setProperty("--hue", (160 + series * 200) % 360);
    element.style.setProperty("--share", share);
    return element;
  };
  const bars = (place) => chart.map(([name, points], series) => {
    const title = `${labels[place]}, ${name}: ${points[place][1]}`;
    return mark(series, { role: "img", title }, Math.max(points[place][1], 0) / (most || 1));
  });
  const ticks = new Set([labels[0], labels.length % 2 && labels[labels.length >> 1], labels.at(-1)]);
  return h("figure.chart", {},
    h("figcaption", {}, drawText(text)),
    h("div.hint", {}, most.toLocaleString("en")),
    h("div.plot", {}, labels.map((_, place) => h("div", {}, bars(place)))),
    h("div.axis.hint", {}, [...ticks].map((label) => label && h("span", {}, label))),
    h("div.legend.hint", {}, chart.map(([name], series) => h("span", {}, mark(series, {}, 0), name))));
}

export const drawBlocks = (blocks, press) =>
  h("div.blocks", {}, blocks.map((block, index) => {
    const buttons = block.buttons.map((button) => drawButton(button, press));
    const cells = block.cells.map((cell) => h("div", {}, drawText(cell)));
    switch (block.kind) {
      case "divider":
        return h("hr");
      case "header":
        return h("h3", {}, block.text[0].spans.map(drawSpan));
      case "context":
        return h("div.context", {}, cells);
      case "actions":
        return h("div.actions", {}, buttons);
      case "input":
        return drawInput(block, index);
      case "file":
        return drawFile(block);
      case "table":
        return drawTable(cells, block.columns);
      case "data_visualization":
        return drawChart(block);
      case "attachment":
      case "forward": {
        const label = block.kind === "forward" ? "Forwarded message" : "Attachment";
        const frame = h("div.attachment", { role: "group", "aria-label": label },
          block.kind === "forward" && h("div.hint", {}, label),
          drawBlocks(block.children, press));
        if (block.color) frame.style.setProperty("--bar", block.color);
        return frame;
      }
      default:
        if (!(block.text.length || cells.length || buttons.length)) return null;
        return h("div.section", {},
          h("div.text", {}, drawText(block.text), cells.length > 0 && h("div.fields", {}, cells)),
          buttons);
    }
  }));

export const countReplies = (count) => `${count} ${count === 1 ? "reply" : "replies"}`;

function drawThreadLink(message, openThread) {
  if (!message.replies) {
    return h("button.start-thread", { onclick: openThread }, "Reply in thread");
  }
  return h("button.thread-link", { onclick: openThread },
    message.repliers.map(avatar), countReplies(message.replies), badge(message.pings));
}

export function drawMessage(message, { press, openThread }) {
  const { author } = message;
  const seconds = Number(message.ts);
  const isCard = message.blocks.some((block) =>
    block.buttons.length || ["header", "context"].includes(block.kind));
  const classes = [message.private && "private", isCard && "card", message.current && "current"];
  return h(["article.message", ...classes.filter(Boolean)].join("."),
    { "aria-label": `Message from ${author.name}`, "data-ts": message.ts },
    message.private && h("div.only-you", {}, "Only visible to you"),
    avatar(author),
    h("div.body", {},
      h("div.byline", {},
        h("b", {}, author.name),
        author.bot && h("span.tag", {}, "APP"),
        h("time", { title: day(seconds) }, time(seconds)),
        message.edited && h("span.hint", {}, "(edited)")),
      drawBlocks(message.blocks, press),
      message.reactions.length > 0 && h("div.reactions", {},
        message.reactions.map(({ name, glyph }) =>
          h("span", { role: "img", "aria-label": `Reaction ${name}` }, `${glyph} 1`))),
      openThread && !message.private && drawThreadLink(message, openThread)));
}
