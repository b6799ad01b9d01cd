// Replays `plan.json`, a load test made by ctxload. It needs only k6:
//
//     k6 run --no-usage-report -e TARGET=http://localhost:8080 script.js
//
// A VU is not a user here. Each of the few VUs starts its share of the plan's sessions on schedule and plays
// them side by side, each with its own cookies, so no arrival is ever dropped for want of a VU.

import { SharedArray } from "k6/data";
import exec from "k6/execution";
import http from "k6/http";
import { Counter } from "k6/metrics";

const { ceil, floor, max, min, random, round } = Math;
const TARGET = (__ENV.TARGET || "").replace(/\/+$/, "");
const SHARES = Number(__ENV.CTXLOAD_WORKERS || 4);
const TIMEOUT_MS = 1000 * Number(__ENV.CTXLOAD_TIMEOUT_S || 30);
const RECORDING = Boolean(__ENV.CTXLOAD_RESULTS);
const MAX_SESSIONS = 50000;
const TICK_MS = 100;
const GRAIN_MS = 5;
const ENCODE = {
  raw: (text) => text,
  url: (text) =>
    encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`),
  json: (text) => JSON.stringify(text).slice(1, -1),
};

// Only the first VU parses the plan. The others take its requests and sessions as they need them.
let parsed;
const whole = () => (parsed ??= JSON.parse(open(__ENV.CTXLOAD_PLAN || "./plan.json")));
// k6 freezes an item piece by piece on every access, and a bare string letter by letter. This is one piece.
const shared = (name, make) => new SharedArray(name, () => make(whole()).map((item) => [JSON.stringify(item)]));
const take = (array, at) => JSON.parse(array[at][0]);
const PLAN = take(shared("plan", (plan) => [outline(plan)]), 0);
const REQUESTS = shared("requests", (plan) => rowsOf(plan.requests));
const POOLS = PLAN.groups.map((_, at) => shared(`pool ${at}`, (plan) => sessionsOf(plan.groups[at])));
const { edges_s: EDGES, end_s: END_S } = PLAN;
const CLOSED = PLAN.model === "closed";
parsed = undefined;

const unsendable = new Counter("unsendable_requests");

export const options = {
  scenarios: {
    replay: {
      executor: "per-vu-iterations",
      vus: SHARES,
      iterations: 1,
      maxDuration: `${ceil(END_S - EDGES[0] + (3 * TIMEOUT_MS) / 1000)}s`,
    },
  },
  maxRedirects: 0,
  // These two also limit how many idle connections a VU keeps.
  batch: MAX_SESSIONS,
  batchPerHost: MAX_SESSIONS,
  // Otherwise k6 logs the URL of each failed request, with any secret in it.
  throw: true,
  discardResponseBodies: true,
};

function outline(plan) {
  const schedule = ({ id, users, sessions, phase, running }) => ({ id, users, sessions, phase, running });
  return { ...plan, requests: null, groups: plan.groups.map(schedule) };
}

function rowsOf(columns) {
  const names = ["method", "url", "template", "recipe", "endpoint", "host", "usual", "sent"];
  return columns.url.map((_, at) => names.map((name) => columns[name][at]));
}

function sessionsOf(group) {
  let end = 0;
  return group.lengths.map((length) => {
    end += length;
    const cut = (column) => [column, group[column].slice(end - length, end)];
    return Object.fromEntries(["request", "think_ms", "response_ms", "opens"].map(cut));
  });
}

export function setup() {
  const { executionSegment, executionSegmentSequence } = exec.test.options;
  if (!/^https?:\/\/[^/]/.test(TARGET)) {
    exec.test.abort("No target. Give one like this: -e TARGET=http://localhost:8080");
  }
  if (executionSegment && executionSegment !== "0:1" && !executionSegmentSequence) {
    exec.test.abort("A segment needs --execution-segment-sequence, or instances would play the same sessions.");
  }
  for (const value of Object.values(PLAN.values)) {
    if (value.kind === "env" && __ENV[value.text] === undefined) {
      exec.test.abort(`The variable ${value.text} is not set. The annotations take a value from it.`);
    }
  }
  // An expression that JavaScript cannot read fails here, before any load.
  for (const { source, key } of PLAN.recipes.flatMap((recipe) => recipe.extract)) if (source === "regex") pattern(key);
}

// This VU's part of the test.
let index = 0;
let zeroMs = 0;
let started = 0;
let playing = 0;
let rows = [];
const counters = new Map();
const requests = [];

const now = () => (Date.now() - zeroMs) / 1000;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// A timer costs k6 about as much as a request, so all that is due within a few milliseconds shares one.
const alarms = new Map();

function wakeAt(second, sleeper) {
  const ms = ceil((second * 1000) / GRAIN_MS) * GRAIN_MS;
  const sleepers = alarms.get(ms);
  if (sleepers) return void sleepers.push(sleeper);
  alarms.set(ms, [sleeper]);
  setTimeout(ring, max(0, zeroMs + ms - Date.now()), ms);
}

function ring(ms) {
  const sleepers = alarms.get(ms);
  alarms.delete(ms);
  for (let n = 0; n < sleepers.length; n++) sleepers[n].wake();
}

function prepare(number) {
  const [method, url, template, recipeAt, endpoint, host, usual, sent] = take(REQUESTS, number);
  const { headers, body, extract, expect } = PLAN.recipes[recipeAt];
  const base = host ? PLAN.targets[host] : TARGET;
  const params = {
    headers: { "Accept-Encoding": "gzip, deflate, br" },
    tags: { name: PLAN.endpoints[endpoint] },
    timeout: TIMEOUT_MS,
  };
  if (expect.length || usual.length) {
    params.responseCallback = http.expectedStatuses(...(expect.length ? expect : [{ min: 100, max: 399 }, ...usual]));
  }
  if (extract.some(({ source }) => source === "regex" || source === "json")) params.responseType = "text";
  const fixed = !template && !body && !headers.length;
  const address = joined(base, url);
  return { number, method, base, address, template, headers, body, extract, expect, usual, sent, params, fixed };
}

// Without the slash, a URL such as `@elsewhere` would change the host.
const joined = (base, url) => (url[0] === "/" ? base + url : `${base}/${url}`);

// Making a function, resuming an async one and unpacking an array are all slow in k6's engine, so a session
// is a state machine that does none of these per request.
class Session {
  constructor(group, steps, arrival, due) {
    this.group = group;
    this.steps = steps;
    this.first = this.step = arrival.first;
    this.opening = steps.opens[arrival.first] ? 0 : PLAN.start.length;
    this.waitS = arrival.waitS;
    this.due = due;
    this.number = started++ * SHARES + index;
    this.label = `,${this.number},${group.id},`;
    this.jar = new http.CookieJar();
    this.values = this.request = this.sent = null;
    this.answered = (response) => this.conclude(response);
    this.failed = () => this.conclude(null);
  }

  // Moves on to the next request that is to be sent.
  advance() {
    const steps = this.steps;
    for (;;) {
      let number;
      if (this.opening < PLAN.start.length) {
        number = PLAN.start[this.opening++];
      } else if (this.step < steps.request.length) {
        this.due += this.step > this.first ? steps.think_ms[this.step] / 1000 : this.waitS;
        number = steps.request[this.step++];
      } else {
        return this.group.release();
      }
      this.request = requests[number] ??= prepare(number);
      if (this.request.sent) return this.wake();
      this.due += steps.response_ms[this.step - 1] / 1000;
    }
  }

  wake() {
    const time = now();
    if (time >= END_S) return this.group.release();
    if (this.due > time) return wakeAt(min(this.due, END_S), this);
    this.sent = time;
    const request = this.request;
    try {
      const message = request.fixed ? request : this.complete(request);
      if (message) {
        // k6 has read the parameters by the time the call returns, so sessions can share them.
        message.params.jar = this.jar;
        const { address, body, params } = message;
        return http.asyncRequest(request.method, address, body, params).then(this.answered, this.failed);
      }
    } catch {
      // One URL that k6 cannot parse must not end all of this VU's sessions.
    }
    unsendable.add(1, request.params.tags);
    if (RECORDING) this.record(0, "");
    this.due = time;
    wakeAt(time, { wake: () => this.advance() });
  }

  conclude(response) {
    const time = now();
    if (RECORDING && response) {
      const timings = response.timings;
      this.record(response.status, round(100 * (timings.blocked + timings.duration)) / 100);
    } else if (RECORDING) {
      this.record(0, round((time - this.sent) * 1000));
    }
    const extract = this.request.extract;
    for (let at = 0; response && at < extract.length; at++) {
      const found = extracted(extract[at], response, this.jar);
      if (found !== undefined) (this.values ??= new Map()).set(extract[at].name, found);
    }
    this.due = time;
    this.advance();
  }

  record(status, ms) {
    const { number, expect, usual } = this.request;
    const right = expect.length ? expect.includes(status) : (status > 0 && status < 400) || usual.includes(status);
    rows.push(`${this.sent}${this.label}${number},${status},${ms},${round((this.sent - this.due) * 1000)},${+right}`);
  }

  // Undefined for a value that no answer has given yet.
  value(name, drawn) {
    if ((this.values ??= new Map()).has(name)) return this.values.get(name);
    if (!drawn.has(name) && Object.hasOwn(PLAN.values, name)) {
      const source = PLAN.values[name];
      drawn.set(name, String(this.draw(name, source)));
      if (source.per_session) this.values.set(name, drawn.get(name));
    }
    return drawn.get(name);
  }

  draw(name, { kind, choices, low, high, text }) {
    switch (kind) {
      case "row":
        return choices[this.number % choices.length];
      case "list":
        return choices[floor(random() * choices.length)];
      case "counter":
        counters.set(name, (counters.get(name) ?? -1) + 1);
        return low + counters.get(name) * SHARES + index;
      case "random":
        return low + floor(random() * (high - low + 1));
      case "date":
        return dated(text, floor(Date.now() / 1000) + low);
      case "env":
        return __ENV[text];
      default:
        return crypto.randomUUID();
    }
  }

  fill(template, drawn) {
    let text = "";
    for (const part of template) {
      const value = typeof part === "string" ? part : this.value(part[0], drawn);
      if (value === undefined) return undefined;
      text += typeof part === "string" ? part : ENCODE[part[1]](value);
    }
    return text;
  }

  // The request with its values filled in, or undefined if one is missing.
  complete(request) {
    const drawn = new Map();
    const headers = { ...request.params.headers };
    for (const [name, template] of request.headers) {
      // A token that the login will give cannot be in the login's own headers.
      const text = this.fill(template, drawn);
      if (text !== undefined) headers[name] = text.replace(/[\x00-\x1f\x7f]+/g, " ").trim();
    }
    const url = request.template && this.fill(request.template, drawn);
    const body = request.body && this.fill(request.body, drawn);
    if (url === undefined || body === undefined) return undefined;
    const address = url === null ? request.address : joined(request.base, url);
    return { address, body, params: { ...request.params, headers } };
  }
}

function dated(layout, epoch) {
  const [Y, m, d, H, M, S] = new Date(epoch * 1000).toISOString().split(/\D/);
  return layout.replace(/%([YmdHMSs])/g, (_, field) => ({ Y, m, d, H, M, S, s: epoch })[field]);
}

const patterns = new Map();

// Annotations are in Python's syntax, which differs in leading flags, named groups and anchors.
function pattern(source) {
  if (!patterns.has(source)) {
    const [, flags = "", rest] = /^(?:\(\?([ims]+)\))?([^]*)$/.exec(source);
    const spelled = { "\\A": "^", "\\Z": "$" };
    const text = rest.replace(/\\.|\(\?P<\w+>/g, (part) => (part[0] === "(" ? "(" : (spelled[part] ?? part)));
    patterns.set(source, new RegExp(text, flags));
  }
  return patterns.get(source);
}

function extracted({ source, key, path }, response, jar) {
  if (source === "regex") {
    const found = pattern(key).exec(response.body ?? "");
    return found ? found[found.length > 1 ? 1 : 0] : undefined;
  }
  if (source === "header") {
    const headers = response.headers;
    return headers[Object.keys(headers).find((name) => name.toLowerCase() === key.toLowerCase())];
  }
  if (source === "cookie") return response.cookies[key]?.[0]?.value ?? jar.cookiesForURL(response.url)[key]?.[0];
  const child = (node, step) => (node instanceof Object && Object.hasOwn(node, step) ? node[step] : undefined);
  const follow = (text) => path.reduce(child, JSON.parse(text));
  try {
    const found = follow(response.body);
    if (Number.isInteger(found) && !Number.isSafeInteger(found)) {
      // A number keeps only 53 bits, and ids are often longer.
      const quoted = (part) => (part[0] === '"' ? part : `"${part}"`);
      return follow(response.body.replace(/"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g, quoted));
    }
    return typeof found === "string" ? found : JSON.stringify(found);
  } catch {
    return undefined;
  }
}

// Starts this VU's sessions of one group.
class Group {
  constructor(plan, pool) {
    Object.assign(this, plan, { pool, taken: [], waiting: [], listed: 0, listedSteps: 0, step: 0, active: 0 });
    this.running = plan.running.map(([due, session, first, at], n) => ({ due, session, first, waitS: at - due, n }));
    this.blocked = false;
    this.freed = -Infinity;
  }

  usersIn(step) {
    return CLOSED ? max(1, ceil(this.users[step])) : Infinity;
  }

  myUsers(time) {
    while (this.step < this.users.length - 1 && EDGES[this.step + 1] <= time) this.step++;
    const first = (index + SHARES - (this.phase % SHARES)) % SHARES;
    return max(1, ceil((this.usersIn(this.step) - first) / SHARES));
  }

  // The next arrival. `waiting` holds those of one step, the earliest last.
  upcoming() {
    while (!this.waiting.length && this.listedSteps < this.sessions.length) {
      this.waiting = this.arrivals(this.listedSteps++);
    }
    return this.waiting[this.waiting.length - 1];
  }

  arrivals(step) {
    const [start, end, users, jitter] = [EDGES[step], EDGES[step + 1], this.usersIn(step), PLAN.jitter];
    // A closed group's sessions go to its users in turn, and its users to the shares.
    const isMine = (n) => ((n % users) + this.phase) % SHARES === index;
    const mine = this.running.filter(({ due, n }) => due < end && isMine(n));
    this.running = this.running.filter(({ due }) => due >= end);
    for (const last = this.listed + this.sessions[step]; this.listed < last; this.listed++) {
      if (!isMine(this.listed)) continue;
      const due = start + (end - start) * jitter[(this.listed + this.phase) % jitter.length];
      mine.push({ due, session: this.listed % this.pool.length, first: 0, waitS: 0 });
    }
    return mine.sort((one, other) => other.due - one.due);
  }

  wake() {
    const time = now();
    if (this.blocked && CLOSED) this.freed = time;
    this.blocked = false;
    for (let next; time < END_S && (next = this.upcoming()) && next.due < END_S; ) {
      if (next.due > time) return wakeAt(next.due, this);
      if (playing >= MAX_SESSIONS || (CLOSED && this.active >= this.myUsers(time))) return void (this.blocked = true);
      this.waiting.pop();
      this.active++;
      playing++;
      const steps = (this.taken[next.session] ??= take(this.pool, next.session));
      new Session(this, steps, next, max(next.due, this.freed)).advance();
    }
  }

  release() {
    this.active--;
    playing--;
    if (this.blocked) this.wake();
  }
}

export default async function () {
  index = exec.vu.idInTest - 1;
  // Go collects garbage whenever its heap has doubled, which for a small one is many times a second.
  if (exec.vu.idInInstance === 1) globalThis.ballast = new ArrayBuffer(64 << 20);
  zeroMs = exec.scenario.startTime - round(EDGES[0] * 1000);
  if (RECORDING) rows.push(`${zeroMs / 1000},0,0,-1,0,0,0,1`);
  const groups = PLAN.groups.map((group, at) => new Group(group, POOLS[at]));
  for (const group of groups) group.wake();
  do {
    await sleep(TICK_MS);
    // A closed group may have gained users.
    for (const group of groups) if (group.blocked) group.wake();
    // k6 cannot write files, so the rows go wherever --console-output sends them.
    if (rows.length) console.log(rows.join("\n"));
    rows = [];
  } while (playing || now() < END_S);
}
