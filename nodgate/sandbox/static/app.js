// Where the reader is and what they do. Everything else lives in the server, which sends screens.

import { isSafeLink } from "./blocks.js";
import { Composer } from "./composer.js";
import { askToConfirm, askToEdit } from "./dialogs.js";
import { $, toast, whileBusy } from "./dom.js";
import { draw, showNewest } from "./draw.js";

const at = { person: "", channel: "", thread: null, tab: "messages" };
let screen = null;
let looks = 0;
let latestLook;
let undoing = false;

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const unreachable = () => toast("Cannot reach the sandbox. Is it still running?");

async function post(act, body) {
  const response = await fetch(`/page/${act}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
  return response.json();
}

// Resolves once the page shows where the reader is, by this look or by a later one.
const look = () => (latestLook = fetchAndDraw(++looks));

async function fetchAndDraw(number) {
  const seen = await post("look", at);
  // An answer to an earlier look may show a place that the reader has left.
  if (number !== looks) return latestLook;
  if (!seen.me) return toast(seen.problem ?? "This workspace has no people yet.");
  screen = seen;
  Object.assign(at, { person: seen.me, channel: seen.channel.id, thread: seen.thread });
  sessionStorage.setItem("at", JSON.stringify(at));
  draw(seen, at.tab, acts);
  composers.say.moveTo({ person: at.person, channel: at.channel, thread: null });
  composers.reply.moveTo({ person: at.person, channel: at.channel, thread: at.thread });
  matchHistory();
}

// An open thread is one step in the browser's history, so that Back closes it.
function matchHistory() {
  if (undoing) return;
  if (at.thread && !history.state?.thread) history.pushState({ thread: true }, "");
  if (!at.thread && history.state?.thread) {
    undoing = true;
    history.back();
  }
}

addEventListener("popstate", () => {
  const byReader = !undoing;
  undoing = false;
  if (byReader) go({ thread: null });
  else matchHistory();
});

// Resolves to nothing if the act failed, having said why.
async function send(act, body = {}) {
  try {
    const answer = await post(act, { person: at.person, ...body });
    if (!answer.problem) return answer;
    toast(answer.problem);
  } catch {
    unreachable();
  }
}

function showMenu(open) {
  document.body.classList.toggle("menu", open);
  $("menu").ariaExpanded = String(open);
}

async function go(place) {
  Object.assign(at, place);
  showMenu(false);
  if (at.tab === "home") send("home");
  await look().catch(unreachable);
}

function become(person) {
  const isHere = (ping) => ping.channel === at.channel && ping.thread === at.thread;
  const ping = person.pings.find(isHere) ?? person.pings.at(-1);
  if (ping) return go({ person: person.handle, ...ping, tab: "messages" });
  const elsewhere = screen.channel.kind === "im" && person.handle !== at.person;
  return go({ person: person.handle, ...(elsewhere && { channel: "dm", thread: null }) });
}

function permalink(address) {
  const url = new URL(address, location.href);
  const isOurs = [location.hostname, "127.0.0.1"].includes(url.hostname) && url.port === location.port;
  const match = isOurs && url.pathname.match(/^\/archives\/(\w+)(?:\/p(\d+)(\d{6}))?$/);
  if (!match) return null;
  const ts = match[2] ? `${match[2]}.${match[3]}` : null;
  return { channel: match[1], thread: url.searchParams.get("thread_ts") ?? ts, ts };
}

async function follow({ person = at.person, channel, thread, ts, draft }) {
  await go({ person, channel, thread, tab: "messages" });
  if (at.channel !== channel) return toast("That conversation is private.");
  const target = $(at.thread ? "replies" : "messages").querySelector(`[data-ts="${ts}"]`);
  target?.scrollIntoView({ block: "nearest" });
  target?.classList.add("found");
  if (draft) composers.reply.offer(draft);
}

async function press(button, on) {
  if (button.confirm && !(await askToConfirm(button.confirm))) return;
  const pressed = send("press", { ...on, button: button.key });
  if (button.url && isSafeLink(button.url)) {
    const place = permalink(button.url);
    if (place) await follow(place);
    else window.open(button.url, "_blank", "noopener,noreferrer");
  }
  await pressed;
}

async function type(message, act = "type") {
  const { person, thread } = message;
  const answer = await send(act, message);
  if (!answer || at.person !== person) return answer;
  if (!screen.online) toast("The bot is offline. Your message will be offered to it again.");
  await go(answer.thread ? { thread: answer.thread } : {});
  if (!thread) showNewest($("messages"));
  if (at.thread) showNewest($("replies"));
  return answer;
}

async function edit(message) {
  const before = await send("typed", message);
  const text = before ? await askToEdit(before.text) : null;
  if (text !== null && text !== before.text) await send("edit", { ...message, text });
}

async function remove(message) {
  const sure = { title: "Delete this message?", text: [], confirm: "Delete", deny: "Cancel", style: "danger" };
  if (await askToConfirm(sure)) await send("delete", message);
}

async function suggest({ person, channel, text }) {
  await go({ person, channel, thread: null, tab: "messages" });
  await type({ person, channel, text }, "suggest");
}

const acts = { go, follow, become, press, send, suggest, edit, remove };

const composers = { say: new Composer($("say"), type), reply: new Composer($("reply"), type) };

$("menu").onclick = () => showMenu(true);
$("shade").onclick = () => showMenu(false);
document.addEventListener("keydown", (event) => event.key === "Escape" && showMenu(false));
$("close-thread").onclick = () => go({ thread: null });
for (const tab of $("tabs").children) tab.onclick = () => go({ tab: tab.dataset.tab, thread: null });
for (const button of $("advance").children) {
  const minutes = Number(button.dataset.minutes);
  button.onclick = () => send("advance", { minutes });
}
$("restart").onclick = () =>
  whileBusy($("restart"), async () => (await send("restart")) && toast("The bot was restarted."));
document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  const place = link && permalink(link.href);
  if (!place) return;
  event.preventDefault();
  follow(place);
});

Object.assign(at, JSON.parse(sessionStorage.getItem("at")));
const linked = permalink(location.href);
history.replaceState(history.state, "", "/");
await (linked ? follow(linked) : go({}));
for (;;) {
  try {
    await post("wait", { since: screen?.version ?? -1 });
    await pause(screen ? 40 : 1000);
    await look();
  } catch (error) {
    console.warn(error);
    unreachable();
    await pause(2000);
  }
}
