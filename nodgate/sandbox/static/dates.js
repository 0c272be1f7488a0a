// Slack's date tokens, in the reader's time zone and counted from the workspace's clock.

export const clock = { now: 0, zone: "UTC" };

const format = (seconds, options) =>
  new Date(seconds * 1000).toLocaleString("en-US", { ...options, timeZone: clock.zone });
const isoDay = (seconds) => new Date(seconds * 1000).toLocaleDateString("sv", { timeZone: clock.zone });
const midnight = (seconds) => Date.parse(isoDay(seconds));

export const time = (seconds) => format(seconds, { hour: "numeric", minute: "2-digit" });
export const weekday = (seconds) => format(seconds, { weekday: "short" });

function nearby(seconds) {
  const days = Math.round((midnight(seconds) - midnight(clock.now)) / 86400000);
  return { "-1": "yesterday", 0: "today", 1: "tomorrow" }[days];
}

export const day = (seconds) =>
  nearby(seconds) ?? format(seconds, { weekday: "long", month: "long", day: "numeric" });

function ago(seconds) {
  const gap = seconds - clock.now;
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  const [unit, size] = units.find(([, length]) => Math.abs(gap) >= length) ?? [];
  return unit ? new Intl.RelativeTimeFormat("en").format(Math.round(gap / size), unit) : "just now";
}

const TOKENS = {
  date_num: isoDay,
  date: (seconds) => format(seconds, { dateStyle: "long" }),
  date_short: (seconds) => format(seconds, { dateStyle: "medium" }),
  date_long: (seconds) => format(seconds, { dateStyle: "full" }),
  time_secs: (seconds) => format(seconds, { timeStyle: "medium" }),
  time,
  ago,
};

export function dateText(span) {
  const seconds = Number(span.target);
  let known = !Number.isNaN(new Date(seconds * 1000).getTime());
  const text = span.format.replace(/\{(\w+?)(_pretty)?\}/g, (_, token, pretty) => {
    known &&= Object.hasOwn(TOKENS, token);
    return known && ((pretty && nearby(seconds)) || TOKENS[token](seconds));
  });
  return known ? text : span.text;
}
