// Users' text enters the page only as text nodes, never as markup.
"use strict";

const LANES = 12;
const DEMONSTRATIONS = 6;
const byId = (id) => document.getElementById(id);
const short = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
let model, latestLookup, latestEvidence;

function html(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

async function ask(path, body) {
  const headers = { "Content-Type": "application/json" };
  if (byId("token").value) headers.Authorization = `Bearer ${byId("token").value}`;
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  const answer = await response.json();
  if (response.status === 401) {
    byId("token").hidden = false;
    throw new Error(byId("token").value ? "That token was refused." : "Enter the service's token.");
  }
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function report(error) {
  byId("message").textContent = error.message;
}

async function describe() {
  model = await ask("info");
  const sizes = `${model.events.toLocaleString()} events, ${model.nodes.toLocaleString()} nodes`;
  byId("about").textContent = `${model.model} · ${sizes} · trained until ${when(model.trained_until)}`;
}

function when(time) {
  const perMillisecond = { s: 1e-3, ms: 1, us: 1e3, ns: 1e6 }[model.times.replace("Unix times in ", "")];
  if (perMillisecond && typeof time === "number") {
    time = new Date(time / perMillisecond).toLocaleString("sv", { timeZone: model.timezone }); // Swedish dates are ISO's.
  }
  return typeof time === "string" ? time.slice(0, 16).replace("T", " ").replace(" 00:00", "") : String(time);
}

function amount(text, share) {
  const bar = html("span", { className: share < 0 ? "bar against" : "bar" });
  bar.style.width = `${Math.abs(share) * 70}px`;
  return html("span", { className: "amount" }, text, bar);
}

function table(names, rows) {
  const row = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  return html("table", {}, html("thead", {}, row("th", names)), html("tbody", {}, ...rows.map((cells) => row("td", cells))));
}

// A lane for each forecast partner that it has met, then for its other commonest partners.
function timeline(node, events, forecast) {
  const partnerOf = (event) => (event.sent ? event.dst : event.src);
  const counts = new Map(forecast.map((row) => [row.dst, 0]));
  for (const event of events) counts.set(partnerOf(event), (counts.get(partnerOf(event)) ?? 0) + 1);
  const listed = new Set(forecast.map((row) => row.dst));
  const others = [...counts.keys()].filter((id) => !listed.has(id)).sort((a, b) => counts.get(b) - counts.get(a));
  const lanes = [...[...listed].filter((id) => counts.get(id)), ...others];
  const names = lanes.length > LANES ? [...lanes.slice(0, LANES - 1), `${lanes.length - LANES + 1} others`] : lanes;

  const moment = (time) => (typeof time === "string" ? Date.parse(time) : time);
  const [start, end] = [moment(events[0].time), moment(events.at(-1).time)];
  const x = (time) => 140 + (980 * (moment(time) - start)) / (end - start || 1);
  const y = (lane) => 10 + 17 * lane;
  const picture = svg("svg", { viewBox: `0 0 1130 ${y(names.length) + 12}`, role: "img", "aria-label": `Events of ${node}` });
  names.forEach((name, lane) => {
    picture.append(svg("line", { x1: 134, x2: 1126, y1: y(lane), y2: y(lane) }));
    picture.append(svg("text", { x: 126, y: y(lane) + 4, "text-anchor": "end" }, short(name, 18)));
  });
  const places = new Map(lanes.map((id, lane) => [id, Math.min(lane, LANES - 1)]));
  for (const event of events) {
    const kind = !event.sent ? "received" : listed.has(partnerOf(event)) ? "strong" : "";
    const title = svg("title", {}, `${event.src} → ${event.dst}, ${when(event.time)}`);
    picture.append(svg("circle", { cx: x(event.time), cy: y(places.get(partnerOf(event))), r: 3, class: kind }, title));
  }
  const below = { y: y(names.length) + 6, class: "quiet" };
  picture.append(svg("text", { x: 134, ...below }, when(events[0].time)));
  if (events.some((event) => !event.sent)) picture.append(svg("text", { x: 630, "text-anchor": "middle", ...below }, "hollow: received"));
  picture.append(svg("text", { x: 1126, "text-anchor": "end", ...below }, when(events.at(-1).time)));
  return picture;
}

// The source, the past moments that were like its own, and whom those nodes met next.
function demonstrationGraph(src, dst, all) {
  const shown = all.slice(0, DEMONSTRATIONS);
  const counts = new Map([[dst, Infinity]]);
  for (const id of shown.flatMap((one) => one.next)) counts.set(id, (counts.get(id) ?? 0) + 1);
  const targets = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a)).slice(0, DEMONSTRATIONS + 2);
  const height = 190;
  const y = (place, count) => 14 + ((height - 14) * (place + 0.5)) / count;
  const [lines, marks] = [[], []];
  const mark = (x, at, text, isStrong, label) => {
    marks.push(svg("circle", { cx: x, cy: at, r: 5, class: isStrong ? "strong" : "" }), svg("text", label, text));
  };
  shown.forEach((one, place) => {
    const at = y(place, shown.length);
    lines.push(svg("line", { x1: 100, y1: y(0, 1), x2: 290, y2: at }));
    for (const id of new Set([...one.next, ...(one.met_dst ? [dst] : [])])) {
      const end = { x2: 500, y2: y(targets.indexOf(id), targets.length), class: id === dst ? "strong" : "" };
      if (targets.includes(id)) lines.push(svg("line", { x1: 290, y1: at, ...end }));
    }
    mark(290, at, `${short(one.node, 14)}, ${when(one.time)}`, one.met_dst, { x: 290, y: at - 8, "text-anchor": "middle" });
  });
  mark(100, y(0, 1), short(src, 12), true, { x: 90, y: y(0, 1) + 4, "text-anchor": "end" });
  targets.forEach((id, place) => {
    mark(500, y(place, targets.length), short(id, 18), id === dst, { x: 510, y: y(place, targets.length) + 4 });
  });
  return svg("svg", { viewBox: `0 0 650 ${height}`, role: "img", "aria-label": "Demonstrations" }, ...lines, ...marks);
}

function evidenceTable(rows) {
  const weight = ["effect", "attention", "similarity"].find((name) => name in rows[0]);
  const names = "reason" in rows[0] ? ["evidence", "reason", weight] : Object.keys(rows[0]);
  const largest = Math.max(...rows.map((row) => Math.abs(row[weight])), 1e-9);
  const cell = (name, value) => {
    if (name === weight) return amount((name === "effect" && value >= 0 ? "+" : "") + value.toFixed(2), value / largest);
    if (name === "time" && value !== null) return when(value);
    return typeof value === "number" && !Number.isInteger(value) ? value.toFixed(2) : String(value ?? "");
  };
  return table(names, rows.map((row) => names.map((name) => cell(name, row[name]))));
}

async function showEvidence(src, dst, line) {
  for (const row of line.parentNode.children) row.classList.toggle("chosen", row === line);
  const asked = (latestEvidence = ask("explain", { src, dst }).catch((error) => ({ rows: [], notes: [error.message] })));
  const { rows, notes, demonstrations = [] } = await asked;
  if (asked !== latestEvidence) return;
  byId("evidence-title").textContent = `Why ${dst}`;
  byId("evidence").replaceChildren(rows.length ? evidenceTable(rows) : html("p", { className: "quiet" }, notes.join(" ")));
  const title = html("h3", {}, "Similar histories, and whom they met next");
  byId("demonstrations").replaceChildren(...(demonstrations.length ? [title, demonstrationGraph(src, dst, demonstrations)] : []));
}

async function lookUp() {
  const node = byId("node").value.trim();
  const asked = (latestLookup = Promise.all([
    ask("history", { node }),
    ask("predict", { nodes: [node], new_only: byId("new-only").checked }),
    describe(),
  ]));
  const [{ rows: events }, { rows: forecast }] = await asked;
  if (asked !== latestLookup) return;
  byId("message").textContent = events.length ? "" : `${node} has no events, so this is the forecast for a new source.`;
  byId("history-title").textContent = `${node}: ${events.length === 1000 ? "its last " : ""}${events.length.toLocaleString()} events`;
  byId("timeline").replaceChildren(events.length ? timeline(node, events, forecast) : "");
  byId("forecast-title").textContent = `The next ${model.horizon ?? "event"} from ${when(model.until)}`;
  const hasChances = forecast.every((row) => "probability" in row);
  const lines = forecast.map((row) => [
    String(row.rank),
    html("button", { onclick: (click) => showEvidence(node, row.dst, click.target.closest("tr")) }, row.dst),
    hasChances ? amount(`${(100 * row.probability).toFixed(1)}%`, row.probability) : row.score.toFixed(2),
  ]);
  byId("forecast").replaceChildren(table(["rank", "partner", hasChances ? "probability" : "score"], lines));
  for (const id of ["evidence-title", "evidence", "demonstrations"]) byId(id).replaceChildren();
  document.querySelector("main").hidden = false;
  byId("forecast").querySelector("button")?.click();
}

byId("lookup").addEventListener("submit", (submitted) => {
  submitted.preventDefault();
  lookUp().catch(report);
});
describe().catch(report);
