// Draws the screen that the server sent. `acts` is what a click can do.

import { countReplies, drawBlocks, drawMessage } from "./blocks.js";
import { clock, day, time, weekday } from "./dates.js";
import { showModal } from "./dialogs.js";
import { $, avatar, badge, h, sync, whileBusy } from "./dom.js";

const SESSION_WORDS = new Map([["processing", "is working…"], ["suspended", "is waiting for a person"]]);
const placeName = ({ kind, name }) => (kind === "im" ? name : `#${name}`);
const unreadNote = (count) => (count ? `${count} unread` : "");

function drawTop(screen, acts) {
  sync($("people"), screen.people, (person) =>
    h("button", {
      "aria-label": person.name,
      "aria-description": unreadNote(person.pings.length),
      "aria-pressed": String(person.handle === screen.me),
      title: [person.name, person.title].filter(Boolean).join(", "),
      onclick: () => acts.become(person),
    },
    avatar(person),
    h("span.who", {}, h("b", {}, person.name.split(" ")[0]), h("small", {}, person.title)),
    badge(person.pings.length)), screen.me);
  if ($("people").dataset.me !== screen.me) {
    $("people").dataset.me = screen.me;
    $("people").querySelector('[aria-pressed="true"]').scrollIntoView({ block: "nearest" });
  }
  $("weekday").textContent = weekday(screen.now);
  $("time").textContent = time(screen.now);
  $("clock").title = `Time zone: ${screen.zone}`;
  $("advance").hidden = !screen.canAdvance;
  $("restart").hidden = !screen.canRestart;
}

function drawTip({ tip }, acts) {
  $("tip").hidden = !tip;
  sync($("tip"), tip ? [tip] : [], ({ text, label, ...place }) =>
    h("p", {},
      h("span", {}, text),
      label && h("button.button.primary", { onclick: () => acts.follow(place) }, label)));
}

function drawSide(screen, acts) {
  const draw = (channel) =>
    h(`button.place.${channel.unread || channel.pings ? "unread" : ""}`, {
      "aria-label": channel.kind === "im" ? `Direct message with ${channel.name}` : placeName(channel),
      "aria-description": unreadNote(channel.pings),
      "aria-current": channel.id === screen.channel.id && "page",
      onclick: () => acts.go({ channel: channel.id, thread: null, tab: "messages" }),
    },
    channel.kind === "im" ? avatar(screen.bot) : h("i", {}, channel.kind === "group" ? "🔒" : "#"),
    h("span", {}, channel.name),
    channel.kind === "im" && h(`small.${screen.online ? "online" : ""}`, {},
      screen.online ? "online" : "offline"),
    badge(channel.pings));
  const context = [screen.channel.id, screen.online];
  sync($("channels"), screen.channels.filter((each) => each.kind !== "im"), draw, context);
  sync($("apps"), screen.channels.filter((each) => each.kind === "im"), draw, context);
  sync($("effects"), Object.entries(screen.effects), ([title, rows]) =>
    h("section", {},
      h("h2", {}, title),
      h("ul", { "aria-label": title }, rows.map((row) => h("li", {}, row))),
      rows.length === 0 && h("p", {}, "None")));
  $("banner").textContent = screen.banner;
  $("banner").hidden = !screen.banner;
  $("menu").classList.toggle("dot", screen.channels.some((channel) => channel.pings));
}

// Keeps the newest message in view, unless the reader has scrolled up.
function drawLog(element, place, items, draw) {
  const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 60;
  const moved = element.dataset.place !== place;
  element.dataset.place = place;
  const dated = items.map((item) => ({
    ...item,
    asOf: JSON.stringify(item).includes("{ago}") ? Math.floor(clock.now / 60) : weekday(clock.now),
  }));
  const { lastElementChild: last } = element;
  const atNewest = last && Math.abs(topOf(last)) < 2;
  sync(element, dated, (item) => (item.rule ? h("div.rule", {}, item.rule) : draw(item)), place);
  const isNew = element.lastElementChild?.dataset.ts !== last?.dataset.ts;
  if (moved || (isNew && (atEnd || atNewest))) showNewest(element);
  else if (atEnd) element.scrollTop = element.scrollHeight;
}

const topOf = (child) =>
  child.getBoundingClientRect().top - child.parentElement.getBoundingClientRect().top;

// A message that is taller than the log is read from its top, unless that hides its buttons.
export function showNewest(log) {
  log.scrollTop = log.scrollHeight;
  const newest = log.lastElementChild;
  if (newest && !newest.querySelector(".actions")) log.scrollTop += Math.min(0, topOf(newest));
}

// A message, which its author can edit and delete.
function drawInChannel(screen, item, acts, openThread) {
  const message = { channel: screen.channel.id, message: item.ts };
  const drawn = drawMessage(item, { press: (button) => acts.press(button, message), openThread });
  if (item.author.handle === screen.me) {
    drawn.querySelector(".blocks").after(h("div.own", {},
      h("button", { "aria-label": "Edit message", onclick: () => acts.edit(message) }, "Edit"),
      h("button", { "aria-label": "Delete message", onclick: () => acts.remove(message) }, "Delete")));
  }
  return drawn;
}

function drawIntro({ channel, bot, commands }) {
  const how = channel.kind === "im" ? `Write to ${bot.name} here` : `Mention @${bot.handle} here`;
  return h("div.intro", {},
    h("h2", {}, placeName(channel)),
    h("p", {}, `${how} to start a thread${commands.length ? `, or type ${commands[0]}` : ""}.`));
}

function drawMain(screen, tab, acts) {
  const { channel } = screen;
  const direct = channel.kind === "im";
  const atHome = direct && tab === "home";
  document.title = `${placeName(channel)} · Sandbox`;
  $("title").textContent = placeName(channel);
  $("about").textContent = direct ? "" : channel.members.join(", ");
  $("tabs").hidden = !direct;
  for (const each of $("tabs").children) each.ariaSelected = String(each.dataset.tab === tab);
  $("home").hidden = !atHome;
  $("messages").hidden = $("say").hidden = atHome;
  $("suggestions").hidden = direct || screen.suggestions.length === 0;
  for (const control of document.querySelectorAll(".composer > *")) control.disabled = !channel.open;
  $("say").firstElementChild.placeholder =
    `${channel.open ? "Message" : "You can only read"} ${placeName(channel)}`;

  sync($("suggestions"), screen.suggestions, (suggestion) => {
    const person = screen.people.find((each) => each.handle === suggestion.person);
    const onclick = ({ currentTarget }) => whileBusy(currentTarget, () => acts.suggest(suggestion));
    const { text, hint } = suggestion;
    const label = text.replace(`@${screen.bot.handle} `, "");
    return h("button", { "aria-label": text, title: `As ${person?.name}: ${text}`, onclick },
      person && avatar(person), h("span", {}, h("b", {}, label), hint && h("small", {}, hint)));
  });
  sync($("home"), atHome ? [screen.home] : [], (home) =>
    home
      ? drawBlocks(home.blocks, (button) => acts.press(button, { view: home.id }))
      : h("p.hint", {}, "The app has put nothing here yet."), Math.floor(screen.now / 60));

  const items = [{ intro: true }];
  let lastDay;
  for (const message of screen.messages) {
    const rule = day(Number(message.ts));
    if (rule !== lastDay) items.push({ rule });
    lastDay = rule;
    items.push({ ...message, current: message.ts === screen.thread });
  }
  drawLog($("messages"), `${screen.me} ${channel.id} ${tab} ${Boolean(screen.thread)}`, items, (item) =>
    item.intro ? drawIntro(screen) : drawInChannel(screen, item, acts, () => acts.go({ thread: item.ts })));
}

function drawThread(screen, acts) {
  const items = screen.replies.flatMap((message) =>
    message.ts === screen.thread && message.replies
      ? [message, { rule: countReplies(message.replies) }]
      : [message]);
  const status = SESSION_WORDS.get(screen.status) ?? screen.status;
  $("status").textContent = status && `${screen.bot.name} ${status}`;
  $("stop").hidden = !screen.canStop;
  $("stop").onclick = () => acts.send("stop", { channel: screen.channel.id, thread: screen.thread });
  $("thread-place").textContent = placeName(screen.channel);
  drawLog($("replies"), `${screen.me} ${screen.thread}`, items, (item) => drawInChannel(screen, item, acts));
}

export function draw(screen, tab, acts) {
  Object.assign(clock, { now: screen.now, zone: screen.zone });
  $("thread").hidden = !screen.thread;
  drawTop(screen, acts);
  drawTip(screen, acts);
  drawSide(screen, acts);
  drawMain(screen, tab, acts);
  drawThread(screen, acts);
  showModal(screen.modal, {
    press: (button) => acts.press(button, { view: screen.modal.id }),
    submit: (entered) => acts.send("submit", { entered }),
    close: () => acts.send("close"),
  });
}
